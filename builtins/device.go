package builtins

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"go.starlark.net/starlark"

	"gpush/internal/device"
	"gpush/internal/node"
	"gpush/internal/telemetry"
)

// A Device is a GPU as a script sees it.
type Device struct {
	object
	GPU *node.GPU
	low *device.Device
}

func deviceType() Module {
	identity := func(name, doc string, impl Impl) Decl {
		return Decl{Sig: name, Doc: doc, Example: "print(gpu.device()." + name + ")", Impl: impl}
	}
	return Module{
		Name: "Device", Of: reflect.TypeFor[*Device](),
		Doc: "One GPU. Wherever a device is wanted, its index, UUID or PCI address does as well.",
		Members: slices.Concat([]Decl{
			identity("index", "The index that nvidia-smi shows, whatever CUDA's order.", Attr(func(d *Device) int { return d.GPU.Index })),
			identity("name", "The product name.", Attr(func(d *Device) string { return d.GPU.Name })),
			identity("uuid", "The UUID.", Attr(func(d *Device) *string { return nonEmpty(d.GPU.UUID) })),
			identity("pci", "The PCI address, as in sysfs.", Attr(func(d *Device) *string { return nonEmpty(d.GPU.PCI) })),
			identity("serial", "The board's serial number, or None.", Attr(func(d *Device) *string { return d.GPU.Serial })),
			identity("part_number", "The board's part number, or None.", Attr(func(d *Device) *string { return d.GPU.PartNumber })),
			identity("vbios", "The VBIOS version, or None.", Attr(func(d *Device) *string { return d.GPU.VBIOS })),
			identity("minor", "The N of /dev/nvidiaN, or None.", Attr(func(d *Device) *int { return d.GPU.Minor })),
			identity("module_id", "The socket on the baseboard, or None.", Attr(func(d *Device) *int { return d.GPU.ModuleID })),
		}, deviceFacts(), deviceContext(), deviceMath()),
	}
}

// device returns the one Device that stands for g.
func (e *Env) device(g *node.GPU) *Device {
	if e.devices == nil {
		e.devices = map[int]*Device{}
	}
	d := e.devices[g.Index]
	if d == nil {
		d = &Device{GPU: g, low: e.cuda().Device(g)}
		d.object = e.object(d)
		e.devices[g.Index] = d
	}
	return d
}

func (d *Device) String() string { return d.GPU.String() }

// Hash implements starlark.Value.
func (d *Device) Hash() (uint32, error) { return uint32(d.GPU.Index), nil }

// Cmp orders devices by index.
func (d *Device) Cmp(y starlark.Value, _ int) (int, error) {
	return cmp.Compare(d.GPU.Index, y.(*Device).GPU.Index), nil
}

// MarshalJSON writes the identity, which takes no call to the driver.
func (d *Device) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Index int `json:"index"`
		telemetry.Identity
	}{d.GPU.Index, d.GPU.Identity})
}

// convertDevices is the part of Convert for devices. It reports whether dst is one of its own.
func (c *Call) convertDevices(v starlark.Value, dst any) (ours bool, err error) {
	switch dst := dst.(type) {
	case **node.GPU:
		*dst, err = c.findGPU(v)
	case *[]*node.GPU:
		*dst, err = c.findGPUs(v)
	case **Device:
		var g *node.GPU
		if g, err = c.findGPU(v); err == nil {
			*dst = c.device(g)
		}
	case *[]*Device:
		var gpus []*node.GPU
		gpus, err = c.findGPUs(v)
		*dst = make([]*Device, len(gpus))
		for i, g := range gpus {
			(*dst)[i] = c.device(g)
		}
	default:
		return false, nil
	}
	return true, err
}

// defaultDevices gives a meaning to a default such as devices=all.
func (c *Call) defaultDevices(word string, dst any) error {
	if word != "all" {
		return nil
	}
	_, err := c.convertDevices(starlark.String(word), dst)
	return err
}

func (c *Call) findGPU(v starlark.Value) (*node.GPU, error) {
	switch v := v.(type) {
	case *Device:
		return v.GPU, nil
	case starlark.Int, starlark.String:
		return c.Node.Find(c.Ctx, Str(v))
	}
	return nil, fmt.Errorf("got %s, want a Device, an index, a UUID or a PCI address", v.Type())
}

// findGPUs takes one device, a list of them, or "all". The result may be empty.
func (c *Call) findGPUs(v starlark.Value) ([]*node.GPU, error) {
	if meansAll(v) {
		return c.Node.GPUs(c.Ctx)
	}
	items, err := itemsOf(v)
	if err != nil {
		return nil, err
	}
	gpus := []*node.GPU{}
	for _, item := range items {
		g, err := c.findGPU(item)
		if err != nil {
			return nil, err
		}
		if slices.Contains(gpus, g) {
			return nil, fmt.Errorf("%v is named twice", g)
		}
		gpus = append(gpus, g)
	}
	return gpus, nil
}
