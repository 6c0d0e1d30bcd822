package health

import "gpush/internal/advice"

// Xids lists the known codes.
func Xids() []XidInfo {
	return []XidInfo{
		{13, Application, "graphics engine exception", advice.ResetOrReturn},
		{31, Application, "memory page fault", advice.ResetOrReturn},
		{43, Application, "GPU stopped processing", advice.ResetOrReturn},
		{45, Application, "preemptive cleanup", advice.ResetOrReturn},
		{48, Fatal, "double-bit ECC error", advice.ResetOrReturn},
		{62, Fatal, "internal microcontroller halt", advice.ResetOrReturn},
		{63, Suspect, "memory row remapped", advice.ResetOrReturn},
		{64, Fatal, "memory row could not be remapped", advice.ResetOrReturn},
		{74, Fatal, "NVLink error", advice.ResetOrReturn},
		{79, Fatal, "fallen off the bus", advice.Reseat},
		{92, Suspect, "high single-bit ECC rate", advice.ResetOrReturn},
		{94, Suspect, "contained memory error", advice.ResetOrReturn},
		{95, Fatal, "uncontained memory error", advice.ResetOrReturn},
		{119, Fatal, "GSP timeout", advice.ResetOrReturn},
		{120, Fatal, "GSP error", advice.ResetOrReturn},
		{140, Fatal, "unrecovered ECC error", advice.ResetOrReturn},
		{143, Fatal, "GPU initialization error", advice.ResetOrReturn},
	}
}
