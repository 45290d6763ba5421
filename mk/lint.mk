# make lint: formatting and static checks. .ci/run installs the tools.

tree_files = $(shell find policy recorder shim tenants tests tools -name '$(1)')

TIDY_TARGETS := $(addprefix tidy/,$(call tree_files,*.c))

.PHONY: lint lint-format lint-python $(TIDY_TARGETS)

lint: lint-format lint-python $(TIDY_TARGETS)

lint-format:
	@clang-format-22 --dry-run --Werror $(call tree_files,*.[ch])

lint-python:
	ruff check .
	ruff format --check --quiet $(call tree_files,*.py)
	mypy --strict $(filter-out tests/%,$(call tree_files,*.py))

# Building an object first brings in the generated headers that its source includes.
$(TIDY_TARGETS): tidy/%: $(BUILD)/obj/%.o
	@clang-tidy-22 --quiet $* -- $(PROJECT_CPPFLAGS) -std=gnu23 -fno-caret-diagnostics
