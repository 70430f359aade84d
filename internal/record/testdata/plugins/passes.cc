// Has no handler, so its library's exception goes through it to its caller.
#include <bits/functexcept.h>

extern "C" int pass(int n) {
	if (n > 0)
		std::__throw_out_of_range("as asked");
	return n;
}

extern "C" int run(int) { return 1; }
