__attribute__((noipa)) static int STEP(int n) { return n + 1; }

int run(int n) { return 2 * STEP(n); }
