"""Three real Kafka brokers on loopback."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from coatcheck.local.ports import LOOPBACK, free_port
from coatcheck.local.servers import Kafka
from coatcheck.settings import KafkaSettings

_REPLICATED = {
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "controlled.shutdown.enable": "true",
    "replica.lag.time.max.ms": 10_000,
}


class Cluster:
    """`brokers[n]` is the node with the id n + 1, and can be stopped, killed and started again on its own.

    Each node is a controller too, so the cluster works while any two of them run.
    """

    def __init__(self, directory, *, properties=None):
        ports = {node: free_port() for node in (1, 2, 3)}
        controllers = {node: f"{LOOPBACK}:{free_port()}" for node in ports}
        shared = _REPLICATED | {
            "controller.quorum.voters": ",".join(f"{node}@{address}" for node, address in controllers.items())
        }
        cluster_id = uuid.uuid4()
        self.brokers = []
        for node, port in ports.items():
            own = {"node.id": node, "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{controllers[node]}"}
            home = Path(directory) / f"broker-{node}"
            self.brokers.append(
                Kafka(home, port=port, properties=shared | own | (properties or {}), cluster_id=cluster_id)
            )
        self.address = ",".join(broker.address for broker in self.brokers)
        self.settings = KafkaSettings(servers=self.address)

    def start(self):
        """Starts those that do not run. Side by side, since none is ready before a majority is."""
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Kafka.start, self.brokers))
        except BaseException:
            self.kill()
            raise

    def kill(self):
        for broker in self.brokers:
            broker.kill()

    # The last broker of a controlled shutdown would wait in vain for a controller.
    stop = kill

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
