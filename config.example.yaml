# Whitebox's config. Check a copy with: whitebox validate --config config.yaml
#
# Sizes read as 512MiB, 8Gi or 8GB, and durations as 2s, 30m, 1h30m or 7d. Relative paths start at
# this file's folder. A line like `#poll: 1m` is an option that is switched off: remove the # to use
# it. docs/configuration.md gives every key and its default.

state_dir: state                  # the history, and a private folder for samples
listen: 127.0.0.1:19732           # the status page and /metrics
#host: {memory: 64GiB}            # the machine that retrains; by default this one

tables:
  ratings:
    path: ratings.csv             # a file, a folder of parts or a glob; its format is detected
    poll: 1m                      # how often to look for a change
    # Only if `whitebox profile ratings.csv` reads it wrongly. A column is a name or a position.
    #columns: {user: userId, item: movieId, rating: 3, timestamp: none}
    #layout: pivot                # or lists, blocks, or ratings for one rating a row
    #rows: users                  # what a pivot table's rows stand for; or items
    #unrated: 99                  # what a pivot table has for "not rated"
    #sheet: Ratings               # of a workbook
    #separator: ";"
    #header: true
    #encoding: cp1252
    #time_format: "%d/%m/%Y"
    #max_rejected_share: 2%       # with more rows rejected than this, the table is an error
    #max_ids: 50000000

  #last-90-days:
    #url: postgresql://reader@db.example.com/shop
    #query: SELECT user_id, item_id, stars FROM reviews WHERE day > current_date - 90
    #change_query: SELECT max(id), current_date FROM reviews
    #password: {env: SHOP_PASSWORD}   # or {file: PATH}, or {credential: NAME} under systemd
    #timeout: 10m                 # for one statement

  #warehouse:
    #spark: sc://spark.example.com:15002
    #table: events.ratings

workloads:
  nightly-svd:
    table: ratings
    algorithm: surprise.SVD
    params: {n_factors: 100}
    quota: {time: 30m, memory: 8GiB}      # wall time, peak memory, or both
    #host: {memory: 256GiB}               # if it retrains on a machine of its own
    #python: /opt/reco/venv/bin/python    # the interpreter that the real retrain uses
    #env: {OMP_NUM_THREADS: 4}            # and its environment
    #loader: pandas                       # or surprise, for Surprise's own file reader
    #fits: 1                              # how many models one retrain fits, as in a search
    #schedule: {cron: "30 2 * * *", time_zone: Europe/Berlin}   # judge the table as it will be then
    #horizon: 14d                         # warn this long before growth breaks the quota
    #retrain_due: {new_share: 10%, age: 7d}
    #predict_rmse: true
    #tariff: {watts: 130, price_per_kwh: 0.25}
    #model: default                       # or paper-lr, paper-bayes
    #trials: {budget: 1m, memory_cap: 2GiB, seed: 0, upper_share: 0.4, accuracy_threshold: 0.1}

  # Your own training job, unedited. Its trials run in a sandbox, where it finds a sample at the
  # table's path. If it takes that path as an argument, you may write "{ratings}" for it.
  #own-script:
    #table: ratings
    #command: [/opt/reco/venv/bin/python, train.py]
    #folder: /opt/reco            # where it runs
    #output_folders: [/mnt/models]    # network disks that it saves to; a trial's writes are thrown away
    #sandbox: true
    #quota: {memory: 8GiB}

# Alerts always go to the log. These get them too.
#notifiers:
  #- type: webhook
    #url: http://127.0.0.1:9000/hook
    #headers: {Authorization: {env: HOOK_TOKEN}}
    #timeout: 10s
  #- type: alertmanager
    #url: https://alerts.example.com
    #ca_file: company.crt
    #labels: {team: recommendations}
  #- type: apprise
    #url: {file: slack-url.txt}

# When trials may run.
#trials:
  #quiet_windows: ["Mon-Fri 09:00-17:00"]
  #time_zone: Europe/Berlin
  #daily_budget: 1h
  #min_free_memory: 2GiB

#stale_after: 24h                 # `fits` turns `unknown` if the table is unchecked this long
#unknown_after: 1h                # an `unknown` that lasts this long raises an alert
#refit_every: 7d                  # run trials again even if nothing has changed
#clear_after: 5m                  # how long a verdict must stay better before its alert clears
#scan_timeout: 2h

# Before listening on anything but loopback:
#tls: {cert_file: server.crt, key_file: server.key, client_ca_file: clients.crt}
#basic_auth: {username: prometheus, password: {file: web-password.txt}}
