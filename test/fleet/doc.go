// Package fleet runs several copies of the real binary on Kafka and ClickHouse. It holds only tests.
package fleet
