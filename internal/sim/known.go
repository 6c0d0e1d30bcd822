package sim

import (
	"hash/crc32"
	"math"
	"strings"

	"gpush/cudart/kernels"
)

type productKey struct {
	precision kernels.Precision
	operands  uint32 // their checksum
}

type unitKey struct {
	part         string
	seed, shared uint32
}

// A burnProduct is what a burn computes from one set of operands.
type burnProduct struct {
	d      []float64
	digest uint64 // of one copy
}

// misfires reports whether this is one of the launches in which a bad SM errs.
func (g *gpu) misfires() *fault {
	if g.knownLaunches++; g.knownLaunches%5 != 0 {
		return nil
	}
	return g.fault(smWrong)
}

// finish writes each block's result. spoil makes one value of a block wrong.
func (x *execution) finish(k kernels.Known, right kernels.BlockResult, spoil func(*kernels.BlockResult)) {
	bad := x.gpu.misfires()
	data := make([]byte, 0, x.Grid.X*kernels.BlockResultSize)
	for block := range x.Grid.X {
		r, sm := right, (block*7+k.Nonce)%uint32(x.gpu.sms) // 7 divides no model's count
		r.Digest, r.Nonce, r.SMStart, r.SMEnd = r.Digest+uint64(k.Nonce), k.Nonce, sm, sm
		if sm == k.PlantSM || bad != nil && int(sm) == bad.sm && int(block) < x.gpu.sms {
			spoil(&r)
		}
		data = append(data, kernels.Encode(r)...)
	}
	x.store(k.Results, literalOf(data))
}

func (x *execution) burn(b kernels.Burn) {
	k, n := kernels.Decode[kernels.Known](x.Params), x.gpu.node
	operands := x.load(k.Operands, kernels.OperandBytes).view()
	key := productKey{b.Precision, crc32.ChecksumIEEE(operands)}
	p, cached := n.products[key]
	if !cached {
		p.d = kernels.Product(b.Precision, operands)
		p.digest = kernels.ProductDigest(p.d)
		n.products[key] = p
	}
	right := kernels.BlockResult{Digest: p.digest * uint64(b.Copies)}
	if x.gpu.has(nan) {
		right = kernels.BlockResult{Digest: math.Float64bits(math.NaN()), Wrong: uint32(b.Copies * len(p.d)), Got: math.NaN()}
	}
	x.finish(k, right, func(r *kernels.BlockResult) {
		i := int(kernels.Mix(uint64(k.Nonce)) % uint64(len(p.d)))
		r.Digest += kernels.ElementDigest(i, p.d[i]+1) - kernels.ElementDigest(i, p.d[i])
		r.Wrong, r.Index, r.Got = r.Wrong+1, uint32(i), p.d[i]+1
	})

	kind, share := onTensor, 1.0
	switch {
	case b.Path == kernels.FMA || b.Precision == kernels.FP64:
		kind = onCores
	case b.Path == kernels.MMA && x.gpu.capability == 90:
		share = 0.7
	}
	x.occupy(kind, b.FlopsPerTrip()*float64(x.Grid.X)*float64(k.Trips)/x.gpu.flops(b.Precision, b.Path != kernels.FMA, share), x.Repeat)
}

func (x *execution) unit(u kernels.Unit) {
	k, n := kernels.Decode[kernels.Known](x.Params), x.gpu.node
	key := unitKey{u.Part, k.Seed, k.SharedBytes}
	if _, cached := n.digests[key]; !cached {
		n.digests[key] = u.Digest(k.Seed, int(k.SharedBytes))
	}
	right := kernels.BlockResult{Digest: n.digests[key] * uint64(k.Trips)}
	if x.gpu.has(nan) && strings.HasPrefix(u.Part, "fp") {
		right.Digest = math.Float64bits(math.NaN())
	}
	x.finish(k, right, func(r *kernels.BlockResult) { r.Digest++ })
	x.occupy(onCores, 20e-6*float64(k.Trips)/x.gpu.factor(slow), x.Repeat)
}
