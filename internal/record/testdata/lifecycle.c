// Programs that outlast a recording, or replace themselves during one.
#include "fixtures/fixture.h"
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile long released;
static jmp_buf caught;

TRACED long leaf(long n) { return n + 1; }

TRACED void throws(void) { _longjmp(caught, 1); }

__attribute__((naked, returns_twice)) TRACED int jump_to_setjmp(jmp_buf buffer) { __asm__("jmp _setjmp@PLT"); }

// With no landing to return to, as when a detach interrupts the call, _setjmp used
// to be lent a return address, and the jump then came back from throws. The system
// call keeps this function from being translated, and so from having landings.
TRACED void jumps_natively(void) {
	long call = SYS_getpid;
	__asm__ volatile("syscall" : "+a"(call) : : "rcx", "r11");
	if (!jump_to_setjmp(caught)) {
		throws();
		abort();
	}
}

TRACED void jumps(void) {
	while (!released) {
		if (!_setjmp(caught)) {
			throws();
			abort();
		}
		jumps_natively();
	}
}

// It stays in translated code from one recording to the next.
TRACED void spins(void) {
	puts("spinning");
	fflush(stdout);
	while (!released) {
	}
	for (long i = 0; i < 100000; i++)
		leaf(i);
}

int main(int count, char **arguments) {
	printf("ready %d %ld\n", getpid(), (long)&released);
	fflush(stdout);
	getchar();
	if (strcmp(arguments[1], "execs") == 0)
		execl(arguments[0], arguments[0], "waits", NULL);
	if (strcmp(arguments[1], "jumps") == 0)
		jumps();
	if (strcmp(arguments[1], "spins") == 0)
		spins();
	puts("done");
	fflush(stdout);
	while (getchar() != EOF) {
	}
	return 0;
}
