"""What runs inside a user's Python job in a trial: it cuts long loops short and notes the steps.

A copy of this folder is put on the job's path under another name, so its imports are relative. It
uses only the standard library, and supports Python 3.8 and later.
"""
