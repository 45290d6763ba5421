/*
 * Questions about clusters. cuBLAS and cuDNN ask them about empty kernels to learn the GPU's
 * layout, and must be given one that agrees with the SM count. A program asks about kernels that it
 * runs.
 */
#include "tests/scenarios/common/scenario.h"

#include <stdio.h>

static const char *const surveys[] = {
	"_ZN6cublas8internal23nopClusterDiscoveryToolEv",
	"_ZN15cask__5x_cublas20nopHardwareDetectionEv",
	"nopCudnnHardwareDetection",
};

static int clusters_of(const char *symbol, unsigned blocks)
{
	CUlaunchAttribute shape = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
	                           .value.clusterDim = {blocks, 1, 1}};
	CUlaunchConfig config = {blocks, 1, 1, 1024, 1, 1, 0, nullptr, &shape, 1};
	CUmodule module;
	CUfunction function;
	char ptx[256];
	int count;

	snprintf(
		ptx, sizeof(ptx),
		".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry %s()\n{\nret;\n}\n",
		symbol);
	CHECK(cuModuleLoadData(&module, ptx));
	CHECK(cuModuleGetFunction(&function, module, symbol));
	CHECK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
	CHECK(cuOccupancyMaxActiveClusters(&count, function, &config));
	return count;
}

static void expect_only_pairs(void)
{
	int sms = (int)test_current()->argument;

	gpu_open(0);
	EXPECT_EQ(shown_sms(), sms);
	for (size_t i = 0; i < sizeof(surveys) / sizeof(*surveys); i++) {
		EXPECT_EQ(clusters_of(surveys[i], 1), sms);
		EXPECT_EQ(clusters_of(surveys[i], 2), sms / 2);
		for (unsigned blocks = 3; blocks <= 16; blocks++)
			EXPECT_EQ(clusters_of(surveys[i], blocks), 0);
	}
}

#define TEST_PAIRS(name, settings, sms)                                                            \
	TEST_OF(libraries_find_only_pairs_##name, expect_only_pairs, .env = (settings),            \
	        .argument = (sms))

TEST_PAIRS(in_a_cap, "CUSHION_SMS=96", 96)
TEST_PAIRS(with_the_finer_step, "CUSHION_SMS=34 CUSHION_SM_STEP=2", 34)
TEST_PAIRS(under_a_minimum_alone, "CUSHION_MIN_SMS=48", 48)

TEST(libraries_find_the_whole_gpu_from_a_merged_context, .argument = SETTING_MERGED)
{
	gpu_open(0);
	int whole = clusters_of(surveys[0], 8);

	scenario_open();
	EXPECT_EQ(clusters_of(surveys[0], 8), whole);
	EXPECT(clusters_of("own_kernel", 8) < whole);
}

TEST(own_kernel_is_answered_for_the_cap_unless_it_must_run_wider, IN_A_CAP)
{
	gpu_open(0);
	int fitting = clusters_of("own_kernel", 8);

	EXPECT(fitting > 0 && fitting <= 2 * CAP / 8);
	EXPECT(clusters_of("own_kernel", 16) > 0);
}

TEST(spare_sms_host_only_pairs, .needs = NEEDS_SIMULATOR,
     .env = "CUSHION_PARTITIONS=a:32,b:rest CUSHION_PARTITION=b")
{
	gpu_open(0);
	EXPECT_EQ(clusters_of("own_kernel", 2) * 2, 2 * 100);
	EXPECT_EQ(clusters_of("own_kernel", 4) * 4, 2 * 88);
}
