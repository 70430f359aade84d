package translate

// beforeImport emits what must happen before the library function with a name
// is called. The return address is on top of the stack, and R11 is saved.
func (e *emitter) beforeImport(string) {}
