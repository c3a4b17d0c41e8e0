package progress

// Conditions outside the fabric that no goroutine waits for. Whoever polls the fabric polls
// them too, and whoever arms it has them request a wake-up.

import "slices"

// A source is what the driver polls and arms: the fabric, or a watchList in front of it.
type source interface {
	Progress() bool
	Arm() bool
}

// A Condition changes outside the fabric, as shared memory does.
type Condition interface {
	// Poll acts on any change, and reports whether there was one. It may call Watch and Unwatch.
	Poll() bool
	// RequestWakeUp arranges for a message to follow the change. It reports false if
	// there is something for Poll already. It acts on nothing.
	RequestWakeUp() bool
}

type watchList struct {
	fabric     source
	conditions []Condition
}

// Watch has c polled until Unwatch. With no Condition to watch, polls cost nothing more.
func (d *Driver) Watch(c Condition) {
	d.watched.conditions = append(d.watched.conditions, c)
	d.fabric = &d.watched
}

// Unwatch undoes Watch.
func (d *Driver) Unwatch(c Condition) {
	l := &d.watched
	i := slices.Index(l.conditions, c)
	l.conditions = slices.Delete(l.conditions, i, i+1)
	if len(l.conditions) == 0 {
		d.fabric = l.fabric
	}
}

func (l *watchList) Progress() (worked bool) {
	worked = l.fabric.Progress()
	for i := range l.conditions {
		if i < len(l.conditions) { // one that is skipped, as the list shrinks, has the next poll
			worked = l.conditions[i].Poll() || worked
		}
	}
	return worked
}

func (l *watchList) Arm() bool {
	for _, c := range l.conditions {
		if !c.RequestWakeUp() {
			return false
		}
	}
	return l.fabric.Arm()
}
