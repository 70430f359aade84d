package meaning

func (t *thread) watchStorage() {}
