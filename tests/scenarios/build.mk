# What the scenario programs share, and the programs and library that they start or load.

SCENARIO_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/scenarios/*.c))
SCENARIO_AIDS = $(BUILD)/tests/scenarios/programs

$(SCENARIO_PROGRAMS): $(call objects,$(wildcard tests/scenarios/common/*.c)) \
	$(call objects,$(POLICY_SOURCES) $(TENANTS_SOURCES)) \
	| $(addprefix $(SCENARIO_AIDS)/,forking_server local_driver libinterposer.so)

# These must not link the driver.
$(SCENARIO_AIDS)/%: $(BUILD)/obj/tests/scenarios/programs/%.c.o
	@mkdir -p $(@D)
	$(LINK) $< -ldl

$(SCENARIO_AIDS)/libinterposer.so: $(call objects,tests/scenarios/programs/interposer.c)
	@mkdir -p $(@D)
	$(LINK) -shared $< -ldl

$(SCENARIO_PROGRAMS): | $(SCENARIO_AIDS)/nvidia-cuda-mps-control $(BUILD)/cushion

$(SCENARIO_AIDS)/nvidia-cuda-mps-control: tests/scenarios/programs/nvidia-cuda-mps-control
	install -D $< $@

$(BUILD)/tests/scenarios/doctor: | $(SCENARIO_AIDS)/libpretender.so $(SCENARIO_AIDS)/with_runtime

# These enter the system's own programs, and so are never sanitized.
$(addprefix $(SCENARIO_AIDS)/,libpretender.so libcudart.so.0): tests/scenarios/programs/pretender.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -fPIC -shared -Wl,-soname,$(@F) -o $@ $< -ldl

$(SCENARIO_AIDS)/with_runtime: $(SCENARIO_AIDS)/libcudart.so.0
	echo 'int main(void) { return 1; }' | $(CC) -o $@ -Wl,--no-as-needed,-rpath,'$$ORIGIN' $< -x c -

$(BUILD)/tests/scenarios/rings: | $(SCENARIO_AIDS)/check_trace.py

$(SCENARIO_AIDS)/check_trace.py: tests/scenarios/programs/check_trace.py
	install -D $< $@

$(addprefix $(BUILD)/tests/scenarios/,framework_contexts shared_blocks): | $(SCENARIO_AIDS)/libc10_cuda.so

$(SCENARIO_AIDS)/libc10_cuda.so: $(call objects,tests/scenarios/programs/c10_cuda.c)
	@mkdir -p $(@D)
	$(LINK) -shared $<
