package meaning

func (t *thread) watchLog() {}
