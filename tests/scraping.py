"""Reads the stages' metrics."""

from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families


def scrape(ports):
    pages = (urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30).read().decode() for port in ports)
    return [s for page in pages for family in text_string_to_metric_families(page) for s in family.samples]


def values(samples, name, **labels):
    return [s.value for s in samples if s.name == f"hexhail_{name}" and labels.items() <= s.labels.items()]
