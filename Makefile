# Each part of the project keeps its rules in a build.mk beside its sources.
#
#   make         build/cushion and build/libcushion.so
#   make setup   install what is missing; demo and test do this themselves
#   make demo    show the main job
#   make test    everything that needs no GPU: plain, under ASan and UBSan, and under TSan
#   make lint    formatting and static checks
#
# tools/package/build.mk has install and dist, and tests/package/build.mk their tests.

BUILD ?= build
PYTHON ?= python3
CFLAGS ?= $(if $(SANITIZE),-O2,-O3) -g

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean run-tests test
MAKEFLAGS += --no-builtin-rules --no-print-directory

include mk/setup.mk mk/compile.mk mk/lint.mk
include $(sort $(wildcard */build.mk)) $(sort $(wildcard */*/build.mk))

# TSan otherwise sleeps for a second at the end of each process that has threads.
export TSAN_OPTIONS ?= atexit_sleep_ms=0

# Each part adds its tests as prerequisites of run-tests.
test:
	$(MAKE) all run-tests
	$(MAKE) run-tests BUILD=$(BUILD)/asan SANITIZE=address,undefined
	$(MAKE) run-tests BUILD=$(BUILD)/tsan SANITIZE=thread

clean:
	rm -rf $(BUILD)
