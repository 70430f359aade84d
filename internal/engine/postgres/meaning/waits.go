package meaning

func (t *thread) watchWaits() {}
