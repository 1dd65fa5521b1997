# On this machine:   muster run --nodes 2
# On three others:   muster run --hosts gpu[1-3] --fetch
name: digits-mirrored
framework: tensorflow
run: python train_mirrored.py

# MultiWorkerMirroredStrategy catches SIGTERM and carries on, so there is no use in waiting.
grace: 2s
