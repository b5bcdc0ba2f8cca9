# Builds the simulated driver and the test programs into OUT. ROCM is the folder that holds the
# runtime's libraries. `OUT/simulate COMMAND...` then runs a command on two simulated GPUs.
OUT ?= ../../target/simulator
ROCM ?= /usr/lib/x86_64-linux-gnu
CLANG ?= clang-15

CFLAGS := -std=gnu11 -O2 -Wall -Wextra -Werror -Wno-missing-field-initializers -D_GNU_SOURCE -pthread
# A runtime unpacked from a newer distribution may bring its own libc.
LOADER := $(wildcard $(ROCM)/ld-linux-x86-64.so.2)
LINK := -Wl,-rpath,$(ROCM) -Wl,--disable-new-dtags -Wl,--allow-shlib-undefined \
	$(LOADER:%=-Wl,--dynamic-linker=%)
HSA := $(ROCM)/libhsa-runtime64.so.1
HIP := $(firstword $(wildcard $(ROCM)/libamdhip64.so.*))

.PHONY: all host hsa hip whatif
all: host hsa hip
# These need no ROCm.
host: $(addprefix $(OUT)/,markers lookups tables libroctx64.so.4 libamdhip64.so.9 plugin.so)
hsa: $(addprefix $(OUT)/,simulate queues newer overhead first.hsaco second.hsaco)
hip: $(addprefix $(OUT)/,simulate streams)
whatif: $(addprefix $(OUT)/,simulate steps)

$(OUT):
	mkdir -p $@

$(OUT)/simulate: simulator/simulate $(OUT)/simulator.so
	install $< $@

$(OUT)/simulator.so: $(wildcard simulator/*.[ch]) | $(OUT)
	ln -sfn /usr/include/libdrm $(OUT)/drm
	cp -r simulator/topology $(OUT)
	$(CC) $(CFLAGS) -I$(OUT) -DTOPOLOGY='"$(abspath $(OUT))/topology"' -shared -fPIC \
		-fvisibility=hidden -o $@ simulator/*.c

$(OUT)/%.hsaco: programs/kernel.cl | $(OUT)
	$(CLANG) --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -DNAME=$* -o $@ $<

$(OUT)/queues: programs/queues.c programs/common.h programs/runtime.h | $(OUT)
	$(CC) $(CFLAGS) -o $@ $< $(HSA) $(LINK)

$(OUT)/overhead: programs/overhead.c programs/common.h programs/runtime.h $(OUT)/libamdhip64.so.9
	$(CC) $(CFLAGS) -o $@ $< $(OUT)/libamdhip64.so.9 -Wl,-rpath,'$$ORIGIN' $(HSA) $(LINK)

$(OUT)/stand_in_runtime.so: programs/stand_in_runtime.c programs/common.h programs/rocm10.h | $(OUT)
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $<

$(OUT)/newer: programs/newer.c programs/runtime.h $(OUT)/stand_in_runtime.so
	$(CC) $(CFLAGS) -o $@ $< $(abspath $(OUT))/stand_in_runtime.so $(HSA) $(LINK)

$(OUT)/markers $(OUT)/lookups $(OUT)/tables: $(OUT)/%: programs/%.c programs/common.h | $(OUT)
	$(CC) $(CFLAGS) -o $@ $< -ldl -Wl,--enable-new-dtags,-rpath,'$$ORIGIN'

$(OUT)/libroctx64.so.4 $(OUT)/libamdhip64.so.9: programs/stand_ins.c | $(OUT)
	$(CC) $(CFLAGS) -shared -fPIC -Wl,-soname,$(@F) -o $@ $<

$(OUT)/plugin.so: programs/plugin.c $(OUT)/libamdhip64.so.9
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $^ -Wl,-rpath,'$$ORIGIN'

$(OUT)/%.o: programs/%.hip programs/common.h | $(OUT)
	hipcc -std=c++17 --offload-arch=gfx90a -Wall -Werror -fPIC -c -o $@ $<

$(OUT)/streams $(OUT)/steps: %: %.o
	$(CXX) -pthread -o $@ $< $(HIP) $(LINK)

# The embedding example, linked into a HIP program. librtl.so must be in OUT.
$(OUT)/embedded: ../examples/count_kernels.c ../include/rtl.h $(OUT)/streams.o
	$(CC) -std=c11 -Wall -Wextra -pedantic -Werror -I../include -c -o $@.o $<
	$(CXX) -pthread -o $@ $@.o $(OUT)/streams.o -L$(OUT) -lrtl $(HIP) $(LINK) -Wl,-rpath,'$$ORIGIN'
