package workload

// handlers lists every workload that a worker can be sent.
func handlers() []handler {
	return []handler{
		handle(List{}),
	}
}

// List asks for the UUIDs of the GPUs that CUDA shows, in its order. It makes no context.
type List struct{}

// Name implements Spec.
func (List) Name() string { return "list" }

// Run implements Spec.
func (List) Run(s *Session, uuids *[]string) error {
	devices, err := s.rig.list()
	for _, d := range devices {
		*uuids = append(*uuids, d.UUID())
	}
	return err
}
