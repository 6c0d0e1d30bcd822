# deploy/tools.sh installs what these targets need. The tests run as root, each in namespaces of its own.
.PHONY: dist lint-deploy test-dist test-slurm test-kubernetes

dist:
	deploy/package/dist.sh '$(VERSION)'

lint-deploy:
	shellcheck -x deploy/*.sh deploy/*/*.sh deploy/slurm/*

test-dist: dist
	deploy/test/dist.sh

test-slurm: build
	deploy/test/slurm.sh bin/gpush

test-kubernetes: dist
	deploy/test/kubernetes.sh
