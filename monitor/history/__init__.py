"""The monitor's database of audits."""
