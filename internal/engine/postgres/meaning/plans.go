package meaning

func (t *thread) watchPlans() {}
