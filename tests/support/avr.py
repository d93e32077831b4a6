"""Builds C for an ATmega328P, the Arduino Uno's processor, and runs it on simavr."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

# `report` prints a number on the serial port, and `stop` ends the simulation.
BOARD = r"""
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdint.h>
#include <string.h>
static void put(char c) { UCSR0B = 8; while (!(UCSR0A & 32)); UDR0 = c; }
static void report(uint32_t n) {
    put('=');
    for (int shift = 28; shift >= 0; shift -= 4) put('a' + (n >> shift & 15));
    put('\n');
}
static void stop(void) { put('\n'); put('\n'); cli(); sleep_enable(); sleep_cpu(); }
"""


class Program(NamedTuple):
    path: Path
    flash: int
    ram: int
    symbols: str


def is_installed():
    return bool(shutil.which("avr-gcc") and shutil.which("simavr"))


def build(source, folder, *flags):
    Path(folder, "main.c").write_text(source)
    path = Path(folder, "main.elf")
    command = ["avr-gcc", "-mmcu=atmega328p", "-Os", *flags, "main.c", "-o", path]
    subprocess.run(command, cwd=folder, check=True)
    sizes = subprocess.check_output(["avr-size", path], text=True).splitlines()[1].split()
    text, data, bss = map(int, sizes[:3])
    return Program(
        path, text + data, data + bss, subprocess.check_output(["avr-nm", path], text=True)
    )


def reported(program):
    """The numbers that the program passed to `report`."""
    command = ["simavr", "-m", "atmega328p", "-f", "16000000", program.path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    digits = str.maketrans("abcdefghijklmnop", "0123456789abcdef")
    words = re.findall("=([a-p]{8})", done.stdout + done.stderr)
    return [int(word.translate(digits), 16) for word in words]
