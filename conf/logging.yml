# A quiet log: a run prints its slow steps and its summary itself. Set kedro to INFO for every step.
version: 1
disable_existing_loggers: false
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
loggers:
  kedro:
    level: CRITICAL
  phenoweave:
    level: WARNING
root:
  handlers: [console]
  level: WARNING
