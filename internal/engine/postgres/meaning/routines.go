package meaning

func (t *thread) watchRoutines() {}
