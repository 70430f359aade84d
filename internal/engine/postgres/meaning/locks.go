package meaning

func (t *thread) watchLocks() {}
