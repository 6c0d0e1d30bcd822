package compare

// This file lets the GPUs of different nodes vote on a job of `gpush agree`. That finds what a node cannot see by
// itself: its only GPU gives the same wrong result every time, or its two GPUs differ.
//
// Each card's result is a ballot. The ballots that ought to be equal form an electorate,
// and those of them that are equal form a camp. A card outside the majority's camp dissents.

import (
	"fmt"
	"slices"

	"gpush/internal/base/lists"
	"gpush/internal/result/event"
	"gpush/internal/result/view"
)

// An Electorate is what cards must share for their results to be equal.
type Electorate struct {
	Job      string `json:"job"`
	Model    string `json:"model"`
	Driver   string `json:"driver"`
	Software string `json:"software"`
	Inputs   string `json:"inputs"`
}

// A Vote sums up the results of one electorate.
type Vote struct {
	Electorate
	Title string `json:"title"`
	Nodes int    `json:"nodes"`
	GPUs  int    `json:"gpus"`
	// Majority counts the GPUs that gave one result, if those are over half and two or more. Otherwise it is 0.
	Majority int `json:"majority"`
}

// A Dissent is a card that did not give the majority's result.
type Dissent struct {
	Card
	Job   string      `json:"job"`
	Kind  DissentKind `json:"kind"`
	Found string      `json:"found"`
	File  string      `json:"file"`
}

// A DissentKind says what a card's other result means.
type DissentKind string

// The kinds of dissent. The first two are also states of a node.
const (
	Outvoted DissentKind = stateOutvoted // No other card gave its result, and there is a majority.
	Disputed DissentKind = stateDisputed // No other card gave its result, and there is no majority.
	// SharedDissent is a result that other cards gave too. Bad GPUs do not err alike, so it counts against none.
	SharedDissent DissentKind = "shared"
)

// A ballot is the result that a card gave in every run of a job.
type ballot struct {
	*event.Digest
	gpu *gpu
}

func (b ballot) electorate() Electorate {
	return Electorate{Job: b.Job, Model: b.gpu.Name, Driver: b.gpu.Driver, Software: b.Software, Inputs: b.Inputs}
}

// A cardInJob is a card and a job, under whatever driver, software and inputs.
type cardInJob struct {
	card identity
	job  string
}

func (b ballot) cardInJob() cardInJob { return cardInJob{card: b.gpu.id(), job: b.Job} }

// ballotsOf returns each card's latest ballot in each electorate, the newest first.
func ballotsOf(runs []*run) []ballot {
	type voter struct {
		card identity
		Electorate
	}
	var ballots []ballot
	hasVoted := map[voter]bool{}
	for _, r := range slices.Backward(runs) {
		for i, d := range r.digests {
			b := ballot{Digest: &r.digests[i], gpu: r.gpuNamed(event.GPUPart(d.GPU))}
			if b.gpu == nil || d.Result == "" {
				continue
			}
			v := voter{card: b.gpu.id(), Electorate: b.electorate()}
			if !hasVoted[v] {
				hasVoted[v] = true
				ballots = append(ballots, b)
			}
		}
	}
	return ballots
}

// holdVotes returns the votes, and the dissent that stands: that of a card which is still in the fleet,
// and has not agreed with another card on that job since.
func holdVotes(runs []*run) ([]Vote, []Dissent) {
	votes := []Vote{}
	dissents := []Dissent{}
	ballots := ballotsOf(runs)
	if len(ballots) == 0 {
		return votes, dissents
	}
	dissentOf := map[ballot]Dissent{}
	isConfirmed := map[ballot]bool{} // another card gave the same result
	for _, electorate := range lists.GroupBy(ballots, ballot.electorate) {
		camps := lists.GroupBy(electorate, func(b ballot) string { return b.Result })
		vote, majority := countVote(electorate, camps)
		votes = append(votes, vote)
		for _, camp := range camps {
			isMajority := majority != nil && camp[0] == majority[0]
			for _, b := range camp {
				isConfirmed[b] = len(camp) > 1
				if !isMajority && vote.Nodes > 1 && !b.hasFailed() {
					dissentOf[b] = b.dissent(len(camp), majority)
				}
			}
		}
	}

	// The ballots are the newest first. A card's latest one that is confirmed or dissents decides for that job.
	places := placesOf(runs)
	isSettled := map[cardInJob]bool{}
	for _, b := range ballots {
		d, dissented := dissentOf[b]
		place := places[b.gpu.id()]
		if dissented && place != nil && !isSettled[b.cardInJob()] {
			d.Card = place.card()
			dissents = append(dissents, d)
		}
		if isConfirmed[b] || dissented {
			isSettled[b.cardInJob()] = true
		}
	}
	return votes, dissents
}

// countVote sums up an electorate, whose camps are its ballots by result. The majority is nil if there is none.
func countVote(electorate []ballot, camps [][]ballot) (vote Vote, majority []ballot) {
	largest := slices.MaxFunc(camps, func(a, b []ballot) int { return len(a) - len(b) })
	if len(largest) > 1 && 2*len(largest) > len(electorate) {
		majority = largest
	}
	return Vote{
		Electorate: electorate[0].electorate(),
		Title:      electorate[0].Title,
		Nodes:      len(lists.GroupBy(electorate, func(b ballot) string { return b.gpu.run.Host })),
		GPUs:       len(electorate),
		Majority:   len(majority),
	}, majority
}

// hasFailed reports whether the card's own run has failed it for wrong results. The retest rule then follows it.
func (b ballot) hasFailed() bool {
	r := b.gpu.run
	return slices.ContainsFunc(slices.Concat(r.failures, r.waived), func(f *failure) bool {
		return f.wrongResults && f.part == event.GPUPart(b.GPU)
	})
}

// dissent describes a ballot outside the majority. alike counts the cards that gave its result, itself among them.
func (b ballot) dissent(alike int, majority []ballot) Dissent {
	d := Dissent{Job: b.Job, Kind: Outvoted, File: b.gpu.run.File}
	who := "it alone differs"
	if alike > 1 {
		who = view.Count(alike, "GPU") + " differ alike"
	}
	if majority == nil {
		d.Kind = Disputed
		d.Found = who + ", and there is no majority"
	} else {
		d.Found = view.Join(", ", who+" from "+view.Count(len(majority), "GPU"), b.stepsApartFrom(majority[0]))
	}
	if alike > 1 {
		d.Kind = SharedDissent
	}
	return d
}

// stepsApartFrom says in which steps two results first differ, or returns "" if their marks do not tell.
func (b ballot) stepsApartFrom(other ballot) string {
	first := 1
	for i, mark := range b.Marks {
		switch {
		case i >= len(other.Marks) || other.Marks[i].Step != mark.Step:
			return ""
		case other.Marks[i] == mark:
			first = mark.Step + 1
		case first == mark.Step:
			return fmt.Sprintf("first in step %d", first)
		default:
			return fmt.Sprintf("first in steps %d to %d", first, mark.Step)
		}
	}
	return ""
}

// placesOf returns where each card was last seen, unless another card has taken that slot since.
func placesOf(runs []*run) map[identity]*gpu {
	lastSeen := map[identity]*gpu{}
	occupants := map[identity]*gpu{}
	for _, r := range runs {
		for _, g := range r.gpus {
			lastSeen[g.id()] = g
			occupants[g.slot()] = g
		}
	}
	for card, g := range lastSeen {
		if occupants[g.slot()] != g {
			delete(lastSeen, card)
		}
	}
	return lastSeen
}

// markDissent notes the dissent on the nodes.
func (f *Fleet) markDissent(latest map[string]*run) {
	type group struct {
		host string
		kind DissentKind
	}
	for _, dissents := range lists.GroupBy(f.Dissent, func(d Dissent) group { return group{host: d.Host, kind: d.Kind} }) {
		var gpus []int
		for _, d := range dissents {
			gpus = union(gpus, []int{*d.GPU})
		}
		n := latest[dissents[0].Host]
		n.isOutvoted = n.isOutvoted || dissents[0].Kind == Outvoted
		n.isDisputed = n.isDisputed || dissents[0].Kind == Disputed
		n.remark("other results than on other nodes: " + view.GPUs(gpus))
	}
}
