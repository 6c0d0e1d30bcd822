package host

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxLogReads ends the reading of a log that grows as fast as it is read. The
// largest usual buffer, 32 MiB, holds about half as many records.
const maxLogReads = 1 << 20

// kernelLog returns the records that the NVIDIA drivers wrote, a line each.
func (r *reader) kernelLog() (string, error) {
	fd, err := unix.Open(r.path("dev/kmsg"), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) {
		return "", fmt.Errorf("cannot read /dev/kmsg: %w (it takes root, or kernel.dmesg_restrict=0)", err)
	} else if err != nil {
		return "", fmt.Errorf("cannot read /dev/kmsg: %w", err)
	}
	defer unix.Close(fd)

	var log strings.Builder
	buf := make([]byte, 1<<16)
	empty := true
	for range maxLogReads {
		n, err := unix.Read(fd, buf)
		if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR) { // EPIPE: older records were overwritten
			continue
		}
		if errors.Is(err, unix.EAGAIN) || n == 0 {
			break
		}
		if err != nil {
			return "", fmt.Errorf("cannot read /dev/kmsg: %w", err)
		}
		empty = false
		if record := string(buf[:n]); strings.Contains(record, "NVRM:") || strings.Contains(record, "SXid") {
			log.WriteString(record)
		}
	}
	if empty {
		return "", errors.New("/dev/kmsg is empty, so it is not the kernel's log")
	}
	return log.String(), nil
}

func (r *reader) Xids() ([]Xid, error) {
	log, err := r.kernelLog()
	if err != nil {
		return nil, err
	}
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime); err != nil {
		return nil, err
	}
	return parseXids(log, time.Now().Round(0).Add(-time.Duration(uptime.Nano()))), nil
}

var (
	// A record is "priority,sequence,microseconds,flags;text". Old drivers leave
	// out "PCI:", GPUs leave out the function, and MIG adds the instance.
	xidRecord = regexp.MustCompile(`^\d+,\d+,(\d{1,15}),[^;]*;.*?(NVRM: Xid|SXid) \((?:PCI:)?` +
		`([[:xdigit:]]{4,8}):([[:xdigit:]]{2}:[[:xdigit:]]{2})(\.[0-7])?[^)]*\): (\d{1,9})\b[, ]*(.*)`)
	// The driver may say this with no Xid, on one line or on three that the kernel keeps as one record.
	fallenOff = regexp.MustCompile(`^\d+,\d+,(\d{1,15}),[^;]*;.*?NVRM: (The NVIDIA )?GPU (?:at )?` +
		`([[:xdigit:]]{4,8}):([[:xdigit:]]{2}:[[:xdigit:]]{2})(\.[0-7])\b().*(fallen off the bus.*)`)
	xidProcess = regexp.MustCompile(`^(?:pid=([^,]*),? *)?(?:name=[^,]*,? *)?`)
	nonfatal   = regexp.MustCompile(`(?i)\bnon-?fatal\b|^Correctable\b`)
)

func parseXids(log string, boot time.Time) []Xid {
	xids := []Xid{}
	for line := range strings.Lines(log) {
		m := xidRecord.FindStringSubmatch(line)
		if m == nil {
			if m = fallenOff.FindStringSubmatch(line); m == nil {
				continue
			}
			m[6] = "79"
		}
		// The pattern admits only numbers that fit.
		micros, _ := strconv.ParseInt(m[1], 10, 64)
		domain, _ := strconv.ParseUint(m[3], 16, 32)
		code, _ := strconv.Atoi(m[6])
		x := Xid{
			Time: boot.Add(time.Duration(micros) * time.Microsecond), Code: code, Switch: m[2] == "SXid",
			PCI: fmt.Sprintf("%04x:%s.0", domain, strings.ToLower(m[4])), Message: strings.TrimSpace(m[7]),
		}
		header, text, _ := strings.Cut(line, ";")
		x.Line = strings.TrimSpace(strings.ReplaceAll(text, `\x0a`, " "))
		x.Sequence, _ = strconv.ParseUint(strings.Split(header, ",")[1], 10, 64)
		process := xidProcess.FindStringSubmatch(x.Message)
		x.PID, x.Nonfatal = natural(process[1]), nonfatal.MatchString(x.Message[len(process[0]):])
		if x.Switch && mergeDetail(xids, &x) || x.Code == 79 && repeats(xids, x) {
			continue
		}
		xids = append(xids, x)
	}
	return xids
}

// repeats reports whether the same GPU had the same Xid in the last second.
func repeats(earlier []Xid, x Xid) bool {
	for _, e := range slices.Backward(earlier) {
		if x.Time.Sub(e.Time) >= time.Second {
			break
		}
		if e.PCI == x.PCI && e.Code == x.Code {
			return true
		}
	}
	return false
}

// mergeDetail reports whether an SXid only adds to an earlier one. A switch
// follows each error with "Severity" and "Data" lines, which never say "Non-fatal".
func mergeDetail(earlier []Xid, x *Xid) bool {
	if !strings.HasPrefix(x.Message, "Severity ") {
		return strings.HasPrefix(x.Message, "Data {")
	}
	x.Nonfatal = strings.HasPrefix(x.Message, "Severity 0 ")
	const interleaved = 64 // how many lines of other links and switches may come between
	for i := len(earlier) - 1; i >= max(0, len(earlier)-interleaved); i-- {
		if e := &earlier[i]; e.Switch && e.PCI == x.PCI && e.Code == x.Code && x.Time.Sub(e.Time) < time.Second {
			e.Nonfatal = e.Nonfatal || x.Nonfatal && !strings.HasPrefix(e.Message, "Fatal")
			return true
		}
	}
	return false
}
