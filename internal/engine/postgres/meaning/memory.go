package meaning

func (t *thread) watchMemory() {}
