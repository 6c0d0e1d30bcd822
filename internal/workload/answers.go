package workload

import "gpush/cudart/kernels"

// seeds is how many sets of operands a load rotates through.
const seeds = 4

// Answers keeps what the CPU has derived, which costs it a few milliseconds for
// each seed. The zero value is empty.
type Answers struct {
	burns memo[kernels.Precision, []product]
	units memo[unitKey, uint64]
}

// A product is a burn's operands and what they must give.
type product struct {
	operands []byte
	expected []float64
	encoded  []byte // the same, for the GPU
	digest   uint64
}

type unitKey struct {
	part        string
	seed        uint32
	sharedBytes int
}

func (r *Rig) products(precision kernels.Precision) []product {
	products, _ := r.Answers.burns.get(r.Clock, precision, func() (products []product, _ error) {
		for seed := range uint64(seeds) {
			operands := kernels.Operands(precision, seed)
			d := kernels.Product(precision, operands)
			products = append(products, product{operands, d, kernels.FP64.Bytes(d), kernels.ProductDigest(d)})
		}
		return products, nil
	})
	return products
}

func (r *Rig) unitDigest(u kernels.Unit, seed uint32, sharedBytes int) uint64 {
	digest, _ := r.Answers.units.get(r.Clock, unitKey{u.Part, seed, sharedBytes}, func() (uint64, error) {
		return u.Digest(seed, sharedBytes), nil
	})
	return digest
}
