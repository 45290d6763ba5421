# Set-up. Only the INSTALLING_GOALS install packages; any goal finds the CUDA headers.
# It hangs on an included makefile, because make brings those up to date before all else.

INSTALLING_GOALS = setup demo test test-packages

# Shared by the sanitized builds.
SETUP ?= build/setup
CUDA_CPPFLAGS = -isystem $(SETUP)/include -isystem $(CUDA_INCLUDE)

# The compiler is not among these; see compiler.h.
BUILD_PACKAGES = binutils libc6-dev python3 uthash-dev libjansson-dev libxxhash-dev \
	$(shell $(PYTHON) -m pip --version >/dev/null 2>&1 || echo python3-pip)
TEST_PACKAGES = libcmocka-dev
PACKAGING_TEST_PACKAGES = bubblewrap clang-22 fish g++-aarch64-linux-gnu git mandoc python3-venv \
	qemu-user systemd zsh

.PHONY: setup packages

setup: ;

packages:
	@tools/setup/packages $(BUILD_PACKAGES) \
		$(if $(filter setup test,$(MAKECMDGOALS)),$(TEST_PACKAGES)) \
		$(if $(filter test-packages,$(MAKECMDGOALS)),$(PACKAGING_TEST_PACKAGES))

$(SETUP)/cuda.mk: tools/setup/cuda_headers.py \
		| $(if $(filter $(INSTALLING_GOALS),$(MAKECMDGOALS)),packages)
	@mkdir -p $(@D)
	$(PYTHON) -B tools/setup/cuda_headers.py $(@D) > $@

ifneq ($(MAKECMDGOALS),clean)
include $(SETUP)/cuda.mk
endif
