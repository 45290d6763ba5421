# Stand-ins for NVIDIA's libraries, and the programs that run on either.
# The stand-ins lie beside the simulated driver, so the programs find the real ones on a GPU.

STANDINS = tests/libraries/standins
LIBRARY_TESTS = $(addprefix $(BUILD)/tests/libraries/,algorithms caffe_habits contexts cutting devices \
	loading twins workspaces)

standin = $(patsubst %,$(SIM_FOLDER)/lib%,$(1))

# $(call standin_rules,NAME,MAJOR,LIBRARIES). As in the real ones, symbol versions are the soname.
define standin_rules
$(call standin,$(1).so.$(2)): $(STANDINS)/$(1).c $(BUILD)/obj/$(STANDINS)/standin-$(2).o \
		$(call standin,$(3)) $(SIM_LIBRARY) $(wildcard $(STANDINS)/*.h)
	$$(LINK) $$(PROJECT_CPPFLAGS) $$(PROJECT_CFLAGS) -Wno-unused-parameter -DMAJOR=$(2) -shared \
		-Wl,--no-as-needed,-soname,$$(@F),-Bsymbolic$(if $(filter cu%,$(1)),$(comma)--default-symver) \
		$$(filter-out %.h,$$^) -ldl
STANDIN_LIBRARIES += $(call standin,$(1).so.$(2))
endef
comma = ,

$(BUILD)/obj/$(STANDINS)/standin-%.o: $(STANDINS)/standin.c $(STANDINS)/standin.h
	@mkdir -p $(@D)
	$(COMPILE) -DMAJOR=$*

# One version of each stands for all.
tidy/$(STANDINS)/%: PROJECT_CPPFLAGS += -DMAJOR=13
tidy/$(STANDINS)/%: PROJECT_CFLAGS += -Wno-unused-parameter

$(foreach major,12 13,$(eval $(call standin_rules,cublasLt,$(major))))
$(foreach major,12 13,$(eval $(call standin_rules,cublas,$(major),cublasLt.so.$(major))))
$(foreach major,8 9,$(eval $(call standin_rules,cudnn_graph,$(major))))
$(foreach major,8 9,$(eval $(call standin_rules,cudnn,$(major))))
$(eval $(call standin_rules,cusparse,12))
$(eval $(call standin_rules,cusolver,12,cublas.so.13))
$(eval $(call standin_rules,curand,10))
$(eval $(call standin_rules,cufft,12))
$(eval $(call standin_rules,plugin,12,cublas.so.12 cudnn.so.8))
$(eval $(call standin_rules,plugin,13,cublas.so.13 cudnn.so.9))
$(eval $(call standin_rules,tracer,1,cublas.so.13))

$(LIBRARY_TESTS): $(call objects,tests/libraries/operands.c) | $(STANDIN_LIBRARIES)

$(filter-out %/loading,$(LIBRARY_TESTS)): \
	$(call objects,tests/libraries/operations.c tests/libraries/convolutions.c) \
	$(call standin,cublas.so.13 cublasLt.so.13 cudnn.so.9 cusparse.so.12 cusolver.so.12 \
		curand.so.10 cufft.so.12)

$(BUILD)/tests/libraries/cutting: $(call objects,$(addprefix tests/scenarios/common/,neighbour.c scenario.c))

$(BUILD)/tests/libraries/call_cost: $(call standin,cublas.so.13 cublasLt.so.13)

test-programs: $(LIBRARY_TESTS) | $(BUILD)/tests/libraries/call_cost $(STANDIN_LIBRARIES)
