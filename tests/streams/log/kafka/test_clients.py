from contextlib import closing

import pytest
from kafka import errors

from privdrift.streams.errors import Outage
from privdrift.streams.log.kafka.clients import Brokers
from privdrift.streams.log.settings import LogSettings


@pytest.mark.parametrize(
    "refusal", [errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError]
)
def test_a_refused_request_names_every_right_that_a_run_needs(refusal):
    # Known brokers are not contacted until a client is asked for.
    brokers = Brokers(LogSettings(brokers="broker.invalid:9092"), known=True)
    with closing(brokers), pytest.raises(Outage) as fault, brokers.faults("add partitions"):
        raise refusal
    assert str(fault.value) == (
        f"cannot add partitions on Kafka at broker.invalid:9092 ({refusal.__name__}). "
        "Grant Create, Read, Write, Delete and DescribeConfigs on this run's topics, "
        "and Alter on trainer.topic."
    )
