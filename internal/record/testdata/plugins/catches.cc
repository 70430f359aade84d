#include <stdexcept>

extern "C" int pass(int n);
extern "C" __attribute__((noipa)) int recover(int n) { return n + 80; }

extern "C" int run(int n) {
	try {
		return pass(n);
	} catch (const std::out_of_range &) {
		return recover(n);
	}
}
