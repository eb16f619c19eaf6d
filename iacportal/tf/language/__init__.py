"""Configuration as it is written: HCL, modules, var files and backends."""
