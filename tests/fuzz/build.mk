# make test gives each reader a short, fixed run. `make fuzz FUZZ_SECONDS=600` searches with
# libFuzzer, which needs clang-22 and libclang-rt-22-dev.

FUZZ_TARGETS = log policy ring
FUZZ_SECONDS ?= 60
FUZZ_INPUTS ?= 3000
FUZZ_MAIN ?= tests/fuzz/mutate.c

.PHONY: fuzz

$(BUILD)/tests/fuzz/log: \
	$(call objects,$(filter-out %/files.c,$(wildcard tools/cushion/log/*.c)))

$(BUILD)/tests/fuzz/ring: $(call objects,$(RECORDER_SOURCES) $(TENANTS_SOURCES) \
	$(addprefix tools/cushion/,dump.c flags.c ring_file.c roster.c trace.c))

$(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%): $(BUILD)/%: $(BUILD)/obj/%.c.o \
		$(call objects,$(FUZZ_MAIN) $(POLICY_SOURCES))
	@mkdir -p $(@D)
	$(LINK) $^ -ljansson -l:libsupc++.a $(if $(FUZZ_MAIN),,-fsanitize=fuzzer)

run-tests: $(FUZZ_TARGETS:%=run-fuzz-%)

run-fuzz-%: $(BUILD)/tests/fuzz/%
	$< $(FUZZ_INPUTS) tests/fuzz/seeds/$*/*

fuzz:
	$(MAKE) $(FUZZ_TARGETS:%=search-%) BUILD=$(BUILD)/fuzz CC=clang-22 FUZZ_MAIN= \
		SANITIZE=fuzzer-no-link,address,undefined

search-%: $(BUILD)/tests/fuzz/%
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_funcs=0 \
		-print_final_stats=1 -artifact_prefix=$<- $<.corpus tests/fuzz/seeds/$*
