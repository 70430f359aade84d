// A program with one of everything that the loader reports.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

APART static int only_in_table(int x) { return x * 3; }
APART int exported_in_table(int x) { return x * 5; }
APART int never_pointed_to(int x) { return x * 7; }
int (*volatile table[])(int) = {only_in_table, exported_in_table};

APART int __aliased(int x) { return x * 11; }
extern int aliased(int) __attribute__((weak, alias("__aliased")));
static int a(int) __attribute__((used, alias("__aliased")));

static int chosen(int x) { return x * 13; }
static int (*choose(void))(int) { return chosen; }
static int dispatched(int) __attribute__((ifunc("choose")));

__attribute__((constructor)) static void at_start(void) { srand(1); }
__attribute__((cold)) APART static void complain(void) { puts("negative"); }

APART int has_cold_part(int x) {
	if (x < 0) {
		complain();
		x = rand();
	}
	return table[x & 1](x) + 1;
}

static void release(char **text) { free(*text); }

APART int has_landing_pad(int x) {
	__attribute__((cleanup(release))) char *text = strdup("text");
	return table[x & 1](text[0]);
}

__asm__(".text\n"
	".type no_unwind_entry, @function\n"
	"no_unwind_entry: xor %eax, %eax; ret\n"
	".size no_unwind_entry, .-no_unwind_entry\n"
	// Its unwind entry shows that the frame is in use from the first byte.
	".type saved_already, @function\n"
	"saved_already: .cfi_startproc; .cfi_offset rbx, -16; ret; .cfi_endproc\n"
	".size saved_already, .-saved_already\n"
	".type signal_return, @function\n"
	"signal_return: .cfi_startproc; .cfi_signal_frame; ret; .cfi_endproc\n"
	".size signal_return, .-signal_return\n");

int main(int count, char **arguments) {
	return has_cold_part(count) + has_landing_pad(count) + never_pointed_to(count) + dispatched(count);
}
