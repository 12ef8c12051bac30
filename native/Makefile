# Holds the SIMD twins to the generated kernels; see CONTRIBUTING.md. `pip install` builds the extension.

PYTHON ?= ../.venv/bin/python
CROSS ?= aarch64-linux-gnu-
EMULATOR ?= qemu-aarch64 -cpu cortex-a72
KERNEL ?=
OUT := ../build/native

HOST_VARIANTS := $(if $(filter x86_64,$(shell uname -m)),avx2 avx512,neon)
TWINS = $(wildcard ../isp/native/*.h ../isp/native/$(1)/*.h ../isp/native/$(1:512=2)/*.h) $(OUT)/tried.h Makefile
STRICT := -std=c99 -Wall -Wextra -Werror -I../isp/native -I$(OUT) -fno-pie
# As the extension's, and from the compiler's own headers alone.
OPTIMISED = $(STRICT) $$(cat $(OUT)/flags) -ffreestanding -fno-stack-protector -nostdinc \
	-isystem "$$($(COMPILE) -print-file-name=include)"
SANITISERS := -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
DEFINE = -DISP_$(shell echo $(1) | tr a-z A-Z)

.PHONY: check check-host check-aarch64 clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

check: check-host check-aarch64

check-host: $(foreach build,sanitised optimised,$(HOST_VARIANTS:%=$(OUT)/$(build)-%)) $(OUT)/floats-host
	@set -e; for replay in $(filter-out %/floats-host,$^); do echo $$replay; $$replay $(OUT)/trials $(KERNEL); done
	$(if $(KERNEL),,$(OUT)/floats-host)

check-aarch64: $(OUT)/emulated-neon $(OUT)/floats-aarch64
	$(EMULATOR) $< $(OUT)/trials $(KERNEL)
	$(if $(KERNEL),,$(EMULATOR) $(OUT)/floats-aarch64)

clean:
	rm -rf $(OUT)

COMPILE = $(CC)
NM = nm
LINK = -no-pie
$(OUT)/emulated-% $(OUT)/floats-aarch64: COMPILE = $(CROSS)gcc -march=armv8-a -mtune=cortex-a72
$(OUT)/emulated-% $(OUT)/floats-aarch64: LINK = -static
$(OUT)/emulated-%: NM = $(CROSS)nm

# It also writes the trials and the flags.
$(OUT)/tried.h: $(wildcard check/*.py) $(shell find ../isp ../firmware_sim -name '*.py')
	PYTHONPATH=.. $(PYTHON) check/write.py $(OUT)

# The kernels' object may hold code and constants. It may call what GCC itself emits, and count the calls.
define freestanding
	$(COMPILE) $(OPTIMISED) $(call DEFINE,$*) -x c -c $(OUT)/tried.h -o $@.o
	$(NM) $@.o > $@.symbols
	@if grep -vE ' ([TtRr] .*|U (memcpy|memset|isp_calls))$$' $@.symbols; then echo "$@.o is not freestanding"; exit 1; fi
	$(COMPILE) $(STRICT) $(call DEFINE,$*) -O2 $(LINK) $< $@.o -o $@
endef

$(OUT)/optimised-%: check/replay.c $$(call TWINS,$$*)
	$(freestanding)

$(OUT)/emulated-%: check/replay.c $$(call TWINS,$$*)
	$(freestanding)

$(OUT)/sanitised-%: check/replay.c $$(call TWINS,$$*)
	$(CC) $(STRICT) $(call DEFINE,$*) -Og $(SANITISERS) $(LINK) $< -x c $(OUT)/tried.h -lm -o $@

$(OUT)/floats-host: CHECKS = $(SANITISERS)
$(OUT)/floats-%: check/floats.c chi2_floats.c Makefile | $(OUT)/tried.h
	$(COMPILE) $(STRICT) -O2 $(CHECKS) $(LINK) $(filter %.c,$^) -lm -o $@
