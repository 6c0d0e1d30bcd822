package host

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const sensorDeadline = 500 * time.Millisecond

// A source is a sensor before it is read.
type source struct {
	Sensor
	input, critical string // paths
	device          string // the name of the chip's device, such as a PCI address
}

func (s *source) label() string {
	if s.Label == nil {
		return ""
	}
	return *s.Label
}

func (r *reader) Sensors() ([]Sensor, error) {
	sources := append(r.hwmons(), r.thermalZones()...)
	r.findSockets(sources)
	paths := make([]string, 0, 2*len(sources))
	for _, s := range sources {
		paths = append(paths, s.input, s.critical)
	}
	temps := within(r, sensorDeadline, paths, func(i int) *float64 { return celsius(attribute(paths[i])) })
	sensors := make([]Sensor, len(sources))
	for i, s := range sources {
		s.TempC, s.CriticalC = temps[2*i], temps[2*i+1]
		sensors[i] = s.Sensor
	}
	return sensors, nil
}

// celsius parses millidegrees. Dead sensors read exactly 0, -128, -273 or 255.
func celsius(text string) *float64 {
	n, err := strconv.Atoi(text)
	if err != nil || n == 0 || n < -60_000 || n > 200_000 {
		return nil
	}
	return new(float64(n) / 1000)
}

func (r *reader) hwmons() (sources []source) {
	for _, dir := range numbered(r.path("sys/class/hwmon"), "hwmon*") {
		chip, device := attribute(dir, "name"), linkName(dir, "device")
		for _, input := range numbered(dir, "temp*_input") {
			stem := strings.TrimSuffix(input, "_input")
			id := filepath.Base(dir) + "/" + filepath.Base(stem)
			sources = append(sources, source{Sensor{ID: id, Chip: chip, Label: nonempty(attribute(stem + "_label"))}, input, stem + "_crit", device})
		}
	}
	return sources
}

func (r *reader) thermalZones() (sources []source) {
	for _, dir := range numbered(r.path("sys/class/thermal"), "thermal_zone*") {
		s := source{input: filepath.Join(dir, "temp")}
		s.Sensor = Sensor{ID: filepath.Base(dir), Chip: attribute(dir, "type"), Label: nonempty(attribute(dir, "device/description"))}
		for _, trip := range numbered(dir, "trip_point_*_type") {
			if attribute(trip) == "critical" {
				s.critical = strings.TrimSuffix(trip, "type") + "temp"
			}
		}
		sources = append(sources, s)
	}
	return sources
}

var (
	// Intel's coretemp, and Grace's ACPI zones.
	socketLabel = regexp.MustCompile(`^(?:Package|Physical) id (\d+)$|Skt(\d+) TJMax$`)
	// The zones of single-chip Arm systems.
	socZone = regexp.MustCompile(`(?i)^(cpu|soc)\d*[-_]therm(al)?$`)
)

// findSockets marks the sensors of CPU packages, by the first convention that any follows.
func (r *reader) findSockets(sources []source) {
	found := false
	for i := range sources {
		if m := socketLabel.FindStringSubmatch(sources[i].label()); m != nil {
			sources[i].Socket, found = natural(m[1]+m[2]), true
		}
	}
	if found {
		return
	}
	// These come in the order of their devices, one or more to a socket.
	for _, isPackage := range []func(*source) bool{
		func(s *source) bool { return s.Chip == "k10temp" && s.label() == "Tdie" }, // where it exists, Tctl has an offset
		func(s *source) bool { return s.Chip == "k10temp" && (s.label() == "Tctl" || s.Label == nil) },
		func(s *source) bool { return s.Chip == "x86_pkg_temp" },
		func(s *source) bool { return s.Chip == "apm_xgene" && s.label() == "SoC Temperature" },
		func(s *source) bool { return socZone.MatchString(s.Chip) && strings.HasPrefix(s.ID, "thermal_zone") },
	} {
		var packages []*source
		for i := range sources {
			if isPackage(&sources[i]) {
				packages = append(packages, &sources[i])
			}
		}
		if len(packages) == 0 {
			continue
		}
		slices.SortStableFunc(packages, func(a, b *source) int { return strings.Compare(a.device, b.device) })
		sockets := min(r.sockets(), len(packages))
		for i, s := range packages {
			s.Socket = new(i * sockets / len(packages))
		}
		return
	}
}

// A SocketTemperature is the temperature of one CPU package.
type SocketTemperature struct {
	Socket    int      `json:"socket"`
	TempC     *float64 `json:"temp_c"`
	CriticalC *float64 `json:"critical_c"`
	Sensor    string   `json:"sensor"` // its id
	Part      string   `json:"part"`   // the socket's name in checks and reports
}

// SocketPart returns a socket's name in checks and reports.
func SocketPart(socket int) string { return "cpu" + strconv.Itoa(socket) }

// SocketTemperatures gives the hottest sensor of each socket that has one, in order.
func SocketTemperatures(sensors []Sensor) []SocketTemperature {
	sockets := []SocketTemperature{}
	for _, s := range sensors {
		if s.Socket == nil {
			continue
		}
		t := SocketTemperature{*s.Socket, s.TempC, s.CriticalC, s.ID, SocketPart(*s.Socket)}
		i, found := slices.BinarySearchFunc(sockets, t.Socket, func(s SocketTemperature, n int) int { return s.Socket - n })
		if !found {
			sockets = slices.Insert(sockets, i, t)
		} else if t.TempC != nil && (sockets[i].TempC == nil || *t.TempC > *sockets[i].TempC) {
			sockets[i] = t
		}
	}
	return sockets
}
