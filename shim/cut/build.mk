$(call objects,$(wildcard shim/cut/*.c)): | $(BUILD)/gen/library_functions.h
