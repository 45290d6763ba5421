# How C is compiled. WERROR=1 makes warnings errors; SANITIZE=thread, say, instruments everything.

PROJECT_CPPFLAGS = -D_GNU_SOURCE -DHASH_NONFATAL_OOM=1 -I. -I$(BUILD) \
	$(CUDA_CPPFLAGS)
SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
# The driver wants the unused bytes of its unions zero. Clang zeroes them unasked.
ZERO_UNIONS = $(if $(findstring clang,$(CC)),,-fzero-init-padding-bits=unions)
PROJECT_CFLAGS = -std=gnu23 -fPIC -fvisibility=hidden -pthread -Wall -Wextra -Wshadow \
	-Wmissing-prototypes $(ZERO_UNIONS) $(if $(WERROR),-Werror) $(SANITIZE_FLAGS)

COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<
LINK = $(CC) -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@

# $(call objects,SOURCES) names the objects of sources in the tree or generated under $(BUILD).
objects = $(patsubst %,$(BUILD)/obj/%.o,$(patsubst $(BUILD)/%,%,$(1)))

$(BUILD)/compiler.ok: mk/compiler.h
	@mkdir -p $(@D)
	@$(CC) -E -o $@ $<

$(BUILD)/obj/%.o: % | $(BUILD)/compiler.ok
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/obj/gen/%.o: $(BUILD)/gen/%
	@mkdir -p $(@D)
	$(COMPILE)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
