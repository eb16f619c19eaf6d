"""Small folders for the doctor to examine."""

from iacportal.tf.doctor import Facts, examine
from iacportal.tf.doctor.folder import Folder


def write(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def report_of(folder, files, **facts):
    root = folder / "stacks/app"
    write(root, {"main.tf": files} if isinstance(files, str) else files)
    return examine(Facts(folder=Folder(root, boundary=folder), **facts))


def check(report, check_id):
    return next(each for each in report.checks if each.id == check_id)


def places(report, check_id):
    return [each.place for each in check(report, check_id).evidence]


def texts(report, check_id):
    return [each.text for each in check(report, check_id).evidence]
