// Package advice holds what gpush tells an operator to do about a bad part.
// Recipes read these texts as check.advice, and check.advise replaces one.
package advice

// The texts that several checks share.
const (
	Reset         = "reset the GPU (nvidia-smi -r) or reboot, and test again"
	ResetOrReturn = Reset + "; if it recurs, return the card"
	Reboot        = "reboot the node"
	Reseat        = "power the node off and reseat the card; if it recurs, return the card"
	Return        = "take the GPU out of service and return the card, with this report"
	Cooling       = "check cooling: fans, airflow, inlet temperature and the heat sink"
	Power         = "check the power supplies and the card's power cables"
	Slow          = "check cooling, power and that no clocks are locked; if it stays slow, return the card"
	NVLink        = Reset + "; if it stays down, reseat the card or its bridge"
	Switches      = "reset all GPUs and NVSwitches, or reboot; if it recurs, return the baseboard"
	Cable         = "reseat the adapter's cable and clean its ends; then try another cable and switch port, and last replace the adapter"
	DIMM          = "replace the DIMM"
)

// Texts is the advice by name.
type Texts struct {
	Reset         string `json:"reset"`
	ResetOrReturn string `json:"reset_or_return"`
	Reboot        string `json:"reboot"`
	Reseat        string `json:"reseat"`
	Return        string `json:"return_card"`
	Cooling       string `json:"cooling"`
	Power         string `json:"power"`
	Slow          string `json:"slow"`
	NVLink        string `json:"nvlink"`
	Switches      string `json:"switches"`
	Cable         string `json:"cable"`
	DIMM          string `json:"dimm"`
}

// All returns every text.
func All() Texts {
	return Texts{Reset, ResetOrReturn, Reboot, Reseat, Return, Cooling, Power, Slow, NVLink, Switches, Cable, DIMM}
}
