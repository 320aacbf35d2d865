# The workers of `lockstep validate` are programs of their own, so that `lockstep` needs neither MPI nor CUDA.
# Each is built where its libraries are found. MPICC, NVCC and NCCL_HOME say where to look.

sources_in = $(wildcard $(addsuffix /*.c,$(1)))
APART += $(call sources_in,validate/worker validate/mpi validate/nccl)
WORKER_SOURCES := $(call sources_in,validate/worker) validate/script.c validate/link.c sim/operation.c \
	$(filter-out base/source.c,$(call sources_in,base))
MPI_SOURCES := $(WORKER_SOURCES) $(call sources_in,validate/mpi)
NCCL_SOURCES := $(WORKER_SOURCES) $(call sources_in,validate/nccl)

MPICC ?= mpicc
MPI_LIBRARIES := $(shell $(MPICC) --showme:link 2>/dev/null)
MPI_HEADERS := $(addprefix -isystem ,$(shell $(MPICC) --showme:incdirs 2>/dev/null))

ifneq ($(MPI_LIBRARIES),)
all: build/lockstep-mpi
endif

build/release/validate/mpi/%.o build/sanitized/validate/mpi/%.o build/tidy/validate/mpi/%: STANDARD += $(MPI_HEADERS)

build/lockstep-mpi: $(MPI_SOURCES:%.c=build/release/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(MPI_LIBRARIES) -lm -pthread -o $@

build/sanitized/lockstep-mpi: $(MPI_SOURCES:%.c=build/sanitized/%.o) build/sanitized/tests/mpi_leaks.o
	$(CC) $(SANITIZE) $(LDFLAGS) $^ $(MPI_LIBRARIES) -lm -pthread -o $@

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc))
ifneq ($(NVCC),)
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
has_nccl = $(patsubst %/include/nccl.h,%,$(wildcard $(addsuffix /include/nccl.h,$(1))))
# The last resort is the one that pip installs with PyTorch.
NCCL_HOME ?= $(firstword $(or $(call has_nccl,$(CUDA_ROOT) /usr/local /usr),$(call has_nccl, \
	$(shell python3 -c 'import nvidia.nccl as nccl; print(*nccl.__path__)' 2>/dev/null))))
NCCL_ROOT := $(NCCL_HOME)
NCCL_LIBRARY := $(firstword $(wildcard $(foreach folder,lib lib64 lib/*-linux-gnu,$(NCCL_ROOT)/$(folder)/libnccl.so.2)))
endif

ifneq ($(and $(NCCL_ROOT),$(NCCL_LIBRARY)),)
all: build/lockstep-nccl
CUDA_HEADERS := $(addprefix -isystem ,$(filter-out /usr/include,$(NCCL_ROOT)/include $(CUDA_ROOT)/include))

# Apart from the other objects, since this worker must build where lockstep's own libraries are missing.
build/nccl/%.o: %.c validate/rules.mk
	@mkdir -p $(@D)
	$(CC) $(STANDARD) $(CUDA_HEADERS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Code for each architecture from Volta on, and the newest one's PTX for those to come.
ARCHITECTURES = $(shell $(NVCC) --list-gpu-arch | sed -n 's/^compute_\([0-9]*\)$$/\1/p' | sort -n | awk '$$1 >= 70')
GENCODE = $(foreach number,$(ARCHITECTURES),-gencode arch=compute_$(number),code=sm_$(number)) \
	-gencode arch=compute_$(lastword $(ARCHITECTURES)),code=compute_$(lastword $(ARCHITECTURES))

build/nccl/kernels.o: $(addprefix validate/nccl/,kernels.cu kernels.h payload.h)
	@mkdir -p $(@D)
	$(NVCC) -O2 -I. --threads 0 -Wno-deprecated-gpu-targets -Werror all-warnings $(GENCODE) $(NVCCFLAGS) -c $< -o $@

build/lockstep-nccl: $(NCCL_SOURCES:%.c=build/nccl/%.o) build/nccl/kernels.o
	$(NVCC) -Wno-deprecated-gpu-targets $(NVCCFLAGS) $^ -L$(CUDA_ROOT)/lib -Xlinker $(NCCL_LIBRARY),-rpath,$(dir $(NCCL_LIBRARY)) -o $@
else
build/lockstep-nccl:
	@echo "The CUDA Toolkit or NCCL was not found. Put nvcc on the PATH, and set NCCL_HOME to NCCL's folder." >&2; exit 1
endif

# The tests run both workers under the sanitizers, the NCCL one on a stand-in for CUDA and NCCL.
DOUBLE_SOURCES := $(call sources_in,tests/gpu_double)
MORE_C_FILES += $(DOUBLE_SOURCES) tests/mpi_leaks.c $(wildcard tests/gpu_double/*.h) validate/nccl/kernels.cu
build/sanitized/lockstep: | build/sanitized/lockstep-nccl $(if $(MPI_LIBRARIES),build/sanitized/lockstep-mpi)
$(foreach kind,sanitized tidy,build/$(kind)/validate/nccl/% build/$(kind)/tests/gpu_double/%): STANDARD += -Itests/gpu_double
tidy: $(addprefix build/tidy/,$(call sources_in,validate/worker validate/mpi validate/nccl) $(DOUBLE_SOURCES) tests/mpi_leaks.c)

build/sanitized/lockstep-nccl: $(patsubst %.c,build/sanitized/%.o,$(NCCL_SOURCES) $(DOUBLE_SOURCES))
	$(CC) $(SANITIZE) $(LDFLAGS) $^ -lm -pthread -o $@

# lockstep with its libraries, to be copied to a machine that cannot install them.
build/portable/lockstep: build/lockstep
	@rm -rf $(@D) && mkdir $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES:%.c=build/release/%.o) $(LIBRARIES) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN' -o $@
	ldd $@ | awk '$$3 ~ /^\// && $$1 !~ /^lib(c|m|pthread|dl)\./ { print $$3 }' | xargs cp -L -t $(@D)

LOCKSTEP ?= build/lockstep
.PHONY: validate-gpu portable bench-network bench-verdicts
portable: build/portable/lockstep

validate-gpu:
	@$(MAKE) -s -j$(JOBS) build/lockstep-nccl $(filter build/lockstep,$(LOCKSTEP))
	@LOCKSTEP_WORKERS=build python3 -B validate/conformance/run.py $(LOCKSTEP) build/validation

bench-network:
	@tools/setup build mpi network bench
	@$(MAKE) -s -j$(JOBS) all
	python3 -B bench/network/namespaces.py build/lockstep

bench-verdicts:
	@tools/setup build mpi bench
	@$(MAKE) -s -j$(JOBS) all
	python3 -B bench/verdicts.py build/lockstep tests/data/schedules

-include $(patsubst %.c,build/sanitized/%.d,$(NCCL_SOURCES) $(DOUBLE_SOURCES))
-include $(NCCL_SOURCES:%.c=build/nccl/%.d) $(foreach kind,release sanitized,$(MPI_SOURCES:%.c=build/$(kind)/%.d))
