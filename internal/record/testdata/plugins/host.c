// On a line of input, runs each plug-in that it is given: loads it, calls it and
// unloads it. A name with a + in front stays loaded, for the later ones to use.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("ready %d\n", getpid());
	getchar();
	int sum = 0;
	for (char *name = strtok(argv[1], " "); name; name = strtok(NULL, " ")) {
		int keep = *name == '+';
		void *plugin = dlopen(name + keep, RTLD_NOW | RTLD_GLOBAL);
		if (!plugin)
			return puts(dlerror());
		sum += ((int (*)(int))dlsym(plugin, "run"))(20);
		if (!keep)
			dlclose(plugin);
	}
	printf("done %d\n", sum);
	getchar();
}
