// Preloaded into a server, this prints the names of its wait events and exits.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *pgstat_get_wait_event(unsigned);
const char *pgstat_get_wait_event_type(unsigned);

enum { LWLOCK = 1, LOCK = 3, BUFFER_PIN = 4, EXTENSION = 7, IO = 10 };

static int is_placeholder(const char *name)
{
	return !name || name[0] == '<' || name[0] == '?' || !strcmp(name, "extension") || !strcmp(name, "unknown wait event");
}

__attribute__((constructor)) static void print_names(void)
{
	for (unsigned type = LWLOCK; type <= IO; type = type == LWLOCK ? LOCK : type + 1) {
		unsigned count = type == BUFFER_PIN || type == EXTENSION ? 1 : 256;
		for (unsigned number = type << 24; count--; number++)
			if (!is_placeholder(pgstat_get_wait_event(number)))
				printf("%u %s %s\n", number, pgstat_get_wait_event_type(number), pgstat_get_wait_event(number));
	}
	exit(0);
}
