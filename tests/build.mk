# Programs that link libcuda.so.1, and so run on the simulated driver or on a GPU.
# Another folder adds one with `test-programs: $(BUILD)/tests/FOLDER/NAME`, built from NAME.c there.

.PHONY: test-programs run-tests run-simulated test-gpu

SIM_FOLDER = $(BUILD)/tests/sim
SIM_LIBRARY = $(SIM_FOLDER)/libcuda.so.1
SIM_OLD_LIBRARIES = $(patsubst %,$(SIM_FOLDER)/%/libcuda.so.1,11040 12040)

# An archive, so that a program with its own main takes only the helpers that it calls.
TEST_SUPPORT = $(BUILD)/tests/libsupport.a
TEST_SOURCES = $(wildcard tests/scenarios/*.c tests/driver/*.c)

# Binding is lazy so that a program can start on an older driver, which lacks some of its imports.
LINK_CUDA_PROGRAM = $(LINK) -Wl,-z,lazy $(filter %.o,$^) $(filter-out %.o,$^) $(TEST_LDLIBS) -ldl

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(TEST_SUPPORT) $(SIM_LIBRARY)
	@mkdir -p $(@D)
	$(LINK_CUDA_PROGRAM)

test-programs: $(TEST_SOURCES:%.c=$(BUILD)/%) | all $(SIM_OLD_LIBRARIES)
	@printf '%s\n' $(patsubst $(BUILD)/tests/%,%,$^) >$(BUILD)/tests/programs

run-tests: run-simulated

run-simulated: test-programs
	tests/run sim $(BUILD) $(if $(CASES),'$(CASES)')

test-gpu: test-programs
	tests/run gpu $(BUILD) $(if $(CASES),'$(CASES)')
