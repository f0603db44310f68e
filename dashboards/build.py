"""Writes the Grafana dashboards beside this file: `make dashboards`."""

import json
from itertools import count
from pathlib import Path
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType, DataSourceRef

DIRECTORY = Path(__file__).parent
DATASOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")


def rate(counter, by="", where=""):
    return f"sum by ({by}) (rate(coatcheck_{counter}_total{{{where}}}[$__rate_interval]))"


def share(counter, by, where):
    return f"{rate(counter, by, where)} / {rate(counter, by)}"


def latency(histogram, by="", where=""):
    grouping, name = (f"le, {by}", f"{{{{{by}}}}} ") if by else ("le", "")
    buckets = f"sum by ({grouping}) (rate(coatcheck_{histogram}_bucket{{{where}}}[$__rate_interval]))"
    return {f"{name}p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 99)}


def graph(title, unit, description, queries):
    """`queries` maps a legend to its PromQL."""
    panel = timeseries.Panel().title(title).description(description).unit(unit).datasource(DATASOURCE)
    for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend))
    return panel.min(0).fill_opacity(10).height(8).legend(common.VizLegendOptions().show_legend(True))


def board(name, title, rows):
    built = (
        dashboard.Dashboard(f"coatcheck: {title}")
        .uid(f"coatcheck-{name}")
        .tags(["coatcheck"])
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .link(
            dashboard.DashboardLink("coatcheck").type(DashboardLinkType.DASHBOARDS).tags(["coatcheck"]).keep_time(True)
        )
    )
    ids = count(1)
    for heading, panels in rows.items():
        built.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            built.with_panel(panel.id(next(ids)).span(8 if len(panels) % 3 == 0 else 12))
    return json.dumps(built.build(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


# fmt: off
def service_health():
    return {
        "Stages": [
            graph("Records", "ops", "Finished, refusals included.",
                  {"{{stage}}": rate("records", "stage")}),
            graph("Refused", "percentunit", "Dead letters among finished records. Provider workers' count at unmask.",
                  {"{{stage}}": f"{rate('dead_letters', 'stage')} / {rate('records', 'stage')}"}),
            graph("Stage latency", "s", "From fetch to delivery, without the stages that wait for a model.",
                  latency("stage_seconds", "stage", 'stage!~"provider.*|reembed"')),
            graph("Consumer lag", "short", "Unfinished records, calls in flight included.",
                  {"{{topic}}": "sum by (topic) (coatcheck_consumer_lag)"}),
            graph("Ready workers", "short", "A stage without one reports no lag.",
                  {"{{stage}}": "sum by (stage) (coatcheck_stage_ready)"}),
            graph("Kafka's silence", "s", "Workers ask every 5 seconds.",
                  {"{{stage}}": "max by (stage) (coatcheck_kafka_silence_seconds)"}),
            graph("Lost records", "short", "Removed by Kafka before they were read, since each worker started.",
                  {"{{stage}}": "sum by (stage) (coatcheck_lost_records_total)"}),
        ],
        "Providers": [
            graph("Requests", "reqps", "By their outcome after all retries.",
                  {"{{provider}} {{outcome}}": rate("provider_requests", "provider, outcome") + " > 0"}),
            graph("Failed requests", "percentunit", "Those that the caller is not to blame for.",
                  {"{{provider}}": share("provider_requests", "provider", 'outcome=~"failed|unauthorized"')}),
            graph("Provider latency", "s", "One HTTP call, to the end of its stream.",
                  latency("provider_seconds", "provider")),
            graph("Failed calls and retries", "reqps", "Each attempt counts.",
                  {"{{provider}} {{outcome}}": rate("provider_calls", "provider, outcome", 'outcome!="2xx"') + " > 0",
                   "{{provider}} retries": rate("provider_retries", "provider")}),
            graph("Calls in flight", "short", "Each worker has its own `concurrency`.",
                  {"{{provider}}": "sum by (provider) (coatcheck_provider_in_flight)"}),
            graph("Parked requests", "reqps", "Their tenant's share of the provider was full.",
                  {"{{provider}}": rate("parked_requests", "provider")}),
        ],
        "Tokens": [
            graph("Tokens by provider", "cps", "As providers report them.",
                  {"{{provider}} {{direction}}": rate("tokens", "provider, direction")}),
            graph("Tokens by tenant", "cps", "The ten busiest, input and output together.",
                  {"{{tenant}}": f"topk(10, {rate('tokens', 'tenant')})"}),
        ],
        "Redis": [
            graph("Redis reachable", "percentunit", "Workers whose last probe was answered.",
                  {"{{stage}}": "avg by (stage) (coatcheck_redis_up)"}),
            graph("Redis errors", "ops", "A full or read-only Redis answers probes, and shows only here.",
                  {"{{stage}}": rate("redis_errors", "stage")}),
            graph("Redis latency", "s", "Round trips to the handle table.",
                  latency("redis_seconds")),
            graph("Redis memory", "bytes", "Handles never expire, so this only grows.",
                  {"{{kind}}": "max by (kind) (coatcheck_redis_bytes) > 0"}),
        ],
        "Workers": [
            graph("CPU", "percentunit", "A worker uses about one core at most.",
                  {"{{instance}}": 'rate(process_cpu_seconds_total{job="coatcheck"}[$__rate_interval])'}),
            graph("Memory", "bytes", "Resident.",
                  {"{{instance}}": 'process_resident_memory_bytes{job="coatcheck"}'}),
            graph("Tenants evicted", "ops", "If this does not stop, raise `max_cached_entries`.",
                  {"evictions": rate("tenant_evictions")}),
        ],
    }


def privacy():
    return {
        "Masking": [
            graph("Requests by tier", "reqps", "The tier that the tenant had at the time.",
                  {"{{tier}}": rate("masked_requests", "tier")}),
            graph("Findings by category", "cps", "Values that were masked or withheld.",
                  {"{{category}}": rate("findings", "category") + " > 0"}),
            graph("Findings per request", "short", "A sudden fall may mean that values get through.",
                  {"findings": f"{rate('findings')} / {rate('masked_requests')}"}),
        ],
        "Dead letters": [
            graph("The sender's fault", "ops", "By reason. The runbook says what to do about each.",
                  {"{{reason}}": rate("dead_letters", "reason", 'fault="sender"') + " > 0"}),
            graph("The service's fault", "ops", "By reason. Mend the cause, then replay them.",
                  {"{{reason}}": rate("dead_letters", "reason", 'fault="service"') + " > 0"}),
        ],
        "Handles and tenants": [
            graph("Unresolved handles", "cps", "Erased, lost by Redis, or invented by a model.",
                  {"unresolved": rate("unresolved_handles")}),
            graph("Handles passed over", "cps", "Taken by another value, or erased. The next one is used.",
                  {"passed over": rate("handle_collisions")}),
            graph("Vocabulary fallbacks", "ops", "Loads of a tenant without its vocabulary, so that more is masked.",
                  {"fallbacks": rate("vocabulary_fallbacks")}),
            graph("Tenants in trouble", "short", "The most that any one worker sees.",
                  {"without vocabulary": "max(coatcheck_tenants_without_vocabulary)",
                   "held back": "max(coatcheck_tenants_held_back)"}),
        ],
        "Rebuilds": [
            graph("Rebuilds under way", "short", "`coatcheck reembed status` names their tenants.",
                  {"rebuilds": "sum(coatcheck_rebuilds)"}),
            graph("Rebuild progress", "percentunit", "Of all rebuilds under way together.",
                  {"done": '1 - sum(coatcheck_rebuild_documents{state="remaining"})'
                           ' / sum(coatcheck_rebuild_documents{state="all"})'}),
            graph("Documents left", "short", "Failed documents are tried again, less and less often.",
                  {"{{state}}": 'sum by (state) (coatcheck_rebuild_documents{state!="all"})'}),
            graph("Documents handled", "cps", "A document whose masked text has not changed is kept, at no cost.",
                  {"{{outcome}}": rate("reembedded_documents", "outcome")}),
        ],
    }
# fmt: on


def dashboards():
    """Each file's text."""
    boards = [("service-health", "service health", service_health()), ("privacy", "privacy and rebuilds", privacy())]
    return {DIRECTORY / f"{name}.json": board(name, title, rows) for name, title, rows in boards}


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text)
