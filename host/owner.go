package host

import (
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// slurmJob matches a job's cgroup, which anyone may read: .../job_4711/step_0.
var slurmJob = regexp.MustCompile(`slurm.*/job_(\d+)`)

// userDeadline allows for a directory service that does not answer.
const userDeadline = 200 * time.Millisecond

func (r *reader) Owner(pid int) (o Owner) {
	dir := r.path("proc/" + strconv.Itoa(pid))
	if m := slurmJob.FindStringSubmatch(attribute(dir, "cgroup")); m != nil {
		o.SlurmJob = &m[1]
	}
	uid, _, _ := strings.Cut(lookup(attribute(dir, "status"), "Uid", ":"), "\t")
	if uid == "" {
		return o
	}
	o.User = within(r, userDeadline, []string{"user " + uid}, func(int) *string {
		if u, err := user.LookupId(uid); err == nil {
			return &u.Username
		}
		return nil
	})[0]
	if o.User == nil {
		o.User = &uid
	}
	return o
}
