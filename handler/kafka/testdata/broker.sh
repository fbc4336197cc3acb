#!/usr/bin/env bash
# Starts a one-node Apache Kafka broker (KRaft) on loopback, runs a command with
# SLUICE_KAFKA_BROKERS pointing at it, and removes the broker and its data. With no
# command, it serves until interrupted. It needs Maven and Java 17 or later.
#
#   handler/kafka/testdata/broker.sh go test -race -count=1 ./handler/kafka
set -euo pipefail

version=4.4.0
port=${KAFKA_PORT:-19092} # The controller takes the next one.
controller=127.0.0.1:$((port + 1))
java=${JAVA_HOME:+$JAVA_HOME/bin/}java
dir=$(mktemp -d)
broker=

finish() {
	if [ -n "$broker" ]; then
		kill -KILL "$broker" 2>/dev/null || true # Its data is about to go.
		wait "$broker" 2>/dev/null || true
	fi
	rm -rf "$dir"
}
trap finish EXIT
trap 'exit 130' INT TERM

fail() {
	tail -n 40 "$dir/log" >&2
	echo "broker.sh: $1" >&2
	exit 1
}

cat >"$dir/pom.xml" <<POM
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>sluice</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$version</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
POM
mvn -B -q -f "$dir/pom.xml" dependency:copy-dependencies -DoutputDirectory="$dir/libs" >"$dir/log" 2>&1 ||
	fail "Maven could not fetch Kafka $version"

# The group timings are short so that tests of rebalances and crashes are quick.
cat >"$dir/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://$controller
advertised.listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://$controller
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$controller
log.dirs=$dir/data
auto.create.topics.enable=false
log.cleaner.dedupe.buffer.size=8388608
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.heartbeat.interval.ms=100
group.consumer.min.heartbeat.interval.ms=100
PROPERTIES

kafka=("$java" -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$dir/libs/*")
"${kafka[@]}" kafka.tools.StorageTool format -t c2x1aWNlLXRlc3RzLTAwMQ -c "$dir/server.properties" >"$dir/log" 2>&1 ||
	fail "could not format the broker's storage"
"${kafka[@]}" kafka.Kafka "$dir/server.properties" >"$dir/log" 2>&1 &
broker=$!

deadline=$((SECONDS + 180))
until grep -q "Kafka Server started" "$dir/log"; do
	kill -0 "$broker" 2>/dev/null || fail "the broker exited"
	((SECONDS < deadline)) || fail "the broker did not start within three minutes"
	sleep 0.5
done

export SLUICE_KAFKA_BROKERS=127.0.0.1:$port
echo "broker.sh: $(grep -m1 -o 'Kafka version: .*' "$dir/log"), at $SLUICE_KAFKA_BROKERS" >&2
if (($#)); then "$@"; else wait "$broker"; fi
