# Runs the C kernels on an emulated Cortex-M4 against the model; see docs/firmware.md.

ISP ?= ../../.venv/bin/isp
EXPORT_FLAGS ?=
OUT ?= ../../build/cortex_m

GOLDEN := $(OUT)/export
DUMPS := $(OUT)/dumps
COMPILE := arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=soft
# With no libc to link against, a call to it fails the build. libgcc has the 64-bit and float arithmetic.
FLAGS := -std=c99 -Wall -Wextra -Werror -O2 -ffreestanding -nostdlib -I.. -I$(GOLDEN) -T mps2.ld
EMULATOR := qemu-system-arm -machine mps2-an386 -display none -serial none -monitor none -semihosting
CHECK := $(ISP) export --check $(DUMPS) --against $(GOLDEN)

.PHONY: check run

# Then one bit of a dump is flipped: bit 0 of chi2's element 5, at byte 20.
check: run
	byte=$$(od -An -tu1 -j20 -N1 $(DUMPS)/chi2.bin); \
		printf "\\$$(printf %o $$((byte ^ 1)))" | dd of=$(DUMPS)/chi2.bin bs=1 seek=20 conv=notrunc status=none
	$(CHECK) 2>&1 | grep 'chi2 differs first at element 5 .* 1 of [0-9]* values differ'

run:
	$(ISP) export $(EXPORT_FLAGS) -o $(GOLDEN) > /dev/null
	$(COMPILE) $(FLAGS) -DGOLDEN='"$(GOLDEN)"' -DDUMPS='"$(DUMPS)"' $(wildcard *.c ../*.c) -lgcc -o $(OUT)/harness.elf
	arm-none-eabi-size $(OUT)/harness.elf
	rm -rf $(DUMPS) && mkdir $(DUMPS)
	timeout 300 $(EMULATOR) -kernel $(OUT)/harness.elf < /dev/null
	$(CHECK) --require c
