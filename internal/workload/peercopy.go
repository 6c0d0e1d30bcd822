package workload

import "gpush/cudart"

// PeerCopy measures copies from the GPU to a peer, which may be the GPU itself.
// Each is verified where it arrives.
type PeerCopy struct {
	Link
	Peer string // its UUID
}

// PeerCopyResult holds the medians at the largest size.
type PeerCopyResult struct {
	GByteS     *float64 `json:"gbyte_s"`
	BothGByteS *float64 `json:"both_gbyte_s"` // the sum of both ways at once
	LatencyUS  *float64 `json:"latency_us"`
	Method     Method   `json:"method"`
	// Path is direct, host (staged through it, for want of peer access) or self.
	Path string `json:"path"`
	// Link is the topology's name for it: NV18, PIX, SYS... The parent fills it in.
	Link   *string `json:"link"`
	Points []Point `json:"points"`
}

// fromPeer names the way back, on which the peer is the sender.
const fromPeer = "from the peer"

// Name implements Spec.
func (PeerCopy) Name() string { return "peer_copy" }

// Run implements Spec.
func (spec PeerCopy) Run(s *Session, r *PeerCopyResult) error {
	here, there := newVerifier(s.open(s.GPU)), newVerifier(s.open(spec.Peer))
	l := &linkRun{Link: spec.Link, session: s, ends: [2]*verifier{here, there}, enough: 512 << 20}
	if err := l.err(); err != nil {
		return err
	}
	r.Method, r.Path = spec.Method, connect(here.queue, there.queue)
	if r.Path == "host" && spec.Method == ByKernel {
		return unsupportedf("a kernel cannot reach the peer: the two have no peer access")
	}
	out, in := here.allocRegion(l.bufferSize()), here.allocRegion(l.bufferSize())
	peerOut, peerIn := there.allocRegion(l.bufferSize()), there.allocRegion(l.bufferSize())
	here.sound(out, in)
	there.sound(peerOut, peerIn)

	for _, size := range l.sizes() {
		span := l.span(size)
		out, in, peerOut, peerIn := out.slice(0, span), in.slice(0, span), peerOut.slice(0, span), peerIn.slice(0, span)
		send, receive := transfer{here, peerIn.ptr, out.ptr, size}, transfer{there, in.ptr, peerOut.ptr, size}
		var oneWay, both meter
		for done := 0; l.again(here.queue, size, done, timings); done++ {
			first, second, reply := l.fresh(), l.fresh(), l.fresh()
			here.fill(out, first)
			rate := l.run(&oneWay, send)
			l.arrived(there, peerIn, first, "to the peer")

			here.timed(func() { here.fill(out, second) })
			there.timed(func() { there.fill(peerOut, reply) })
			l.run(&both, send, receive)
			l.arrived(there, peerIn, second, "to the peer")
			l.arrived(here, in, reply, fromPeer)
			if done == 0 && size == l.largest() {
				r.LatencyUS = l.latency(here, in.ptr, peerOut, reply, fromPeer)
			}
			if err := l.err(); err != nil {
				return err
			}
			s.beat(rate, "GB/s")
		}
		r.GByteS, r.BothGByteS = oneWay.point(&r.Points, "one_way", size), both.point(&r.Points, "both", size)
	}
	return nil
}

// connect enables peer access both ways where it can be had, and names the path.
func connect(a, b *queue) string {
	if a.uuid == b.uuid {
		return "self"
	}
	var direct bool
	a.do(func() (err error) { direct, err = a.device.CanAccessPeer(b.device); return err })
	if !direct {
		return "host"
	}
	// Only for this job, since without NVSwitches a GPU can have just eight peers at a time.
	own(a, func() (cudart.Context, error) { return b.ctx, a.ctx.EnablePeer(b.ctx) }, a.ctx.DisablePeer)
	own(b, func() (cudart.Context, error) { return a.ctx, b.ctx.EnablePeer(a.ctx) }, b.ctx.DisablePeer)
	return "direct"
}
