// Programs that outlast a recording, or replace themselves during one.
#include "fixtures/fixture.h"
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile long released;
static jmp_buf caught;

TRACED long leaf(long n) { return n + 1; }

TRACED void throws(void) { _longjmp(caught, 1); }

// A detach in the middle of _setjmp used to save a return address of the
// recorder's, and the jump then came back from throws.
TRACED void jumps(void) {
	while (!released) {
		if (!_setjmp(caught)) {
			throws();
			abort();
		}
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
