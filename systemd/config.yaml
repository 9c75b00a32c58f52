# Every key is explained in /opt/whitebox/config.example.yaml.
# After a change: sudo systemctl reload whitebox

state_dir: /var/lib/whitebox

# tables:
#   ratings:
#     path: /srv/reco/ratings.csv
# workloads:
#   nightly-svd:
#     table: ratings
#     command: [/srv/reco/venv/bin/python, /srv/reco/train.py]
#     folder: /srv/reco
#     quota: {time: 30m, memory: 8GiB}
