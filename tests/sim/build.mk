# The simulated driver. Its folder holds the newest version, and a folder for each older one.

SIM_SOURCES = $(wildcard tests/sim/*.c)
SIM_GEN = $(BUILD)/gen/sim
SIM_OBJECTS = $(call objects,$(SIM_SOURCES) $(SIM_GEN)/exports.c)
SIM_HEADERS = $(SIM_GEN)/impl.h $(SIM_GEN)/errors.h
SIM_GENERATE = $(PYTHON) tests/sim/generate.py $@ $(SIM_GEN)/cuda.i $(SIM_SOURCES)
SIM_INPUTS = tests/sim/generate.py $(SIM_GEN)/cuda.i

# Like the real driver's, its own references to its functions cannot be interposed.
SIM_LINK = $(LINK) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic-functions,-z,nodelete $(SIM_OBJECTS)

$(SIM_GEN)/cuda.i: $(SETUP)/cuda.mk
	@mkdir -p $(@D)
	$(CC) -E -P -D__CUDA_API_VERSION_INTERNAL $(CUDA_CPPFLAGS) -include cudaTypedefs.h -o $@ \
		-x c /dev/null

$(SIM_GEN)/impl.h $(SIM_GEN)/exports.c: $(SIM_INPUTS) $(SIM_SOURCES)
	$(SIM_GENERATE)

$(SIM_GEN)/errors.h: $(SIM_INPUTS)
	$(SIM_GENERATE)

$(SIM_GEN)/%.map: $(SIM_INPUTS)
	$(SIM_GENERATE)

$(SIM_OBJECTS): | $(SIM_HEADERS)

$(SIM_LIBRARY): $(SIM_OBJECTS)
	@mkdir -p $(@D)
	$(SIM_LINK)

$(SIM_FOLDER)/%/libcuda.so.1: $(SIM_GEN)/%.map $(SIM_OBJECTS)
	@mkdir -p $(@D)
	$(SIM_LINK) -Wl,--version-script,$<

$(SIM_LIBRARY): | $(SIM_FOLDER)/libnvidia-ml.so.1

$(SIM_FOLDER)/libnvidia-ml.so.1: $(call objects,tests/sim/nvml/nvml.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F) $^
