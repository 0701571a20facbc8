package detect

import (
	"slices"

	"taintobserver/timeline"
)

// KeyInfo is what a cluster knows of one taint key.
type KeyInfo struct {
	// Class is bootstrap, condition, transient, toggling or permanent. It is empty for a key that is neither catalogued nor learned.
	Class string
	// Catalogued means that the catalogue or the config gives the class. Otherwise it was learned from the cluster's nodes.
	Catalogued bool
	// Lasting means that the taint is meant to stay: it is permanent, or has no class. A cordon is not lasting.
	Lasting bool
	// Continuous marks a startup taint that follows a check all through a node's life, and UntilReady any taint that is right until the node is Ready.
	Continuous, UntilReady bool
	// Remover is the catalogue's name for who removes the taint, if it has one.
	Remover string
	// Owners are the names of the programs that were seen to change the key on purpose, sorted.
	Owners []string
}

// Key returns what is known of a taint key.
func (c *Cluster) Key(key string) KeyInfo {
	c.mu.RLock()
	defer c.mu.RUnlock()
	e, class := c.config.catalogue.find(key), c.classOf(key)
	return KeyInfo{Class: string(class), Catalogued: e != nil, Lasting: lasting(key, class),
		Continuous: e != nil && e.Continuous, UntilReady: e != nil && e.UntilReady, Remover: e.removerName(), Owners: c.ownersOf(key, timeline.Writer{})}
}

// Owns reports whether a writer changes a key on purpose: by the catalogue, the config or its habits.
func (c *Cluster) Owns(w timeline.Writer, key string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.config.declaresOwner(w, key) || c.known.owns(w, key)
}

func lasting(key string, c class) bool {
	return key != timeline.CordonKey && (c == classPermanent || c == "")
}

func (c *Cluster) classOf(key string) class {
	if e := c.config.catalogue.find(key); e != nil {
		return e.Class
	}
	return c.known.classes[key]
}

func (c *Cluster) ownersOf(key string, except timeline.Writer) []string {
	var names []string
	for w := range c.known.writers {
		if c.known.owns(w, key) && w != except {
			names = append(names, w.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// owns is false for kubectl, since a person has no habits.
func (k *knowledge) owns(w timeline.Writer, key string) bool {
	habits := k.writers[w]
	return habits != nil && habits.owned[key] && !w.IsKubectl()
}

func (c *Config) declaresOwner(w timeline.Writer, key string) bool {
	return c.catalogue.find(key).removedBy(w) || slices.ContainsFunc(c.owners, func(o owner) bool { return o.covers(w, key) })
}
